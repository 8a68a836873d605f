"""What `pip install .` calls. It builds with make, and needs nothing but the standard library."""

import base64
import hashlib
import os
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        subprocess.run(["make", f"-j{os.cpu_count()}", "wheel-tree", f"DESTDIR={root}"], check=True)
        (info,) = root.glob("*.dist-info")
        tag = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: rkre\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        wheel, record = f"{info.stem}-{tag}.whl", ""
        with zipfile.ZipFile(Path(wheel_directory, wheel), "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(path for path in root.rglob("*") if path.is_file()):
                archive.write(path, path.relative_to(root))
                digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest())
                record += f"{path.relative_to(root)},sha256={digest.decode().rstrip('=')},"
                record += f"{path.stat().st_size}\n"
            archive.writestr(f"{info.name}/RECORD", f"{record}{info.name}/RECORD,,\n")
    return wheel


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = subprocess.check_output(["make", "-s", "package-name"], text=True).strip()
    archive = Path(sdist_directory, f"{name}.tar.gz").absolute()
    subprocess.run(["git", "archive", f"--prefix={name}/", "-o", archive, "HEAD"], check=True)
    return archive.name
