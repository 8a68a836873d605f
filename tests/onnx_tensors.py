"""`python onnx_tensors.py MODEL.onnx OUT.npz INPUT.npy...` saves every tensor that ONNX Runtime
computes for the model."""

import sys

import numpy as np
import onnx
import onnxruntime

source, output, *files = sys.argv[1:]
model = onnx.load(source)
known = {info.name for info in model.graph.output}
for name in (name for node in model.graph.node for name in node.output if name not in known):
    model.graph.output.add().name = name
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.log_severity_level = 3
session = onnxruntime.InferenceSession(model.SerializeToString(), options)
feed = {i.name: np.load(file) for i, file in zip(session.get_inputs(), files, strict=True)}
tensors = dict(zip((o.name for o in session.get_outputs()), session.run(None, feed), strict=True))
np.savez(output, *tensors.values(), names=list(tensors))
