/* Text, numbers, maps and the contents of buffers. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "core/dtype.h"
#include "core/map.h"
#include "core/memory.h"
#include "core/text.h"
#include "core/util.h"

static void integers_are_parsed_whole(void **state)
{
    (void)state;
    int64_t value;
    assert_true(rkre_parse_int("010", &value) && value == 10);
    assert_true(rkre_parse_int("-0X1f", &value) && value == -31);
    assert_true(rkre_parse_int("-9223372036854775808", &value) && value == INT64_MIN);
    const char *bad[] = {"", "-", "0x", "1 ", " 1", "1e3", "--1", "9223372036854775808"};
    for (size_t i = 0; i < RKRE_COUNT(bad); i++)
        assert_false(rkre_parse_int(bad[i], &value));
}

static void text_from_files_is_harmless(void **state)
{
    (void)state;
    rkre_text text = {0};
    rkre_text_safe(&text, "a\x1b[2J\xc2\x9b \xc3\xa9\xff");
    assert_string_equal(text.bytes, "a\\x1b[2J\\xc2\\x9b \xc3\xa9\\xff");
    rkre_text_reset(&text);
    rkre_text_json(&text, "\"\\\n\xed\xa0\x80");
    assert_string_equal(text.bytes, "\"\\\"\\\\\\u000a\\ufffd\\ufffd\\ufffd\"");
    rkre_text_free(&text);
}

/* Every fp16 survives the round trip, and each midpoint goes to its even neighbour. */
static void fp16_rounds_to_nearest_even(void **state)
{
    (void)state;
    for (uint16_t bits = 0; bits < 0x7bff; bits++) {
        float low = rkre_fp16_to_float(bits), high = rkre_fp16_to_float(bits + 1);
        float middle = (low + high) / 2;
        assert_int_equal(rkre_fp16_from_float(-low), bits | 0x8000);
        assert_int_equal(rkre_fp16_from_float(middle), bits + (bits & 1));
        assert_int_equal(rkre_fp16_from_float(nextafterf(middle, low)), bits);
        assert_int_equal(rkre_fp16_from_float(nextafterf(middle, high)), bits + 1);
    }
    assert_true(rkre_fp16_to_float(0x3c00) == 1 && rkre_fp16_to_float(1) == 0x1p-24F);
    assert_int_equal(rkre_fp16_from_float(65520), 0x7c00);
    assert_int_equal(rkre_bf16_from_float(1 + 0x1p-8F), 0x3f80);
    assert_int_equal(rkre_bf16_from_float(1 + 0x3p-8F), 0x3f82);
}

static void a_map_keeps_every_key(void **state)
{
    (void)state;
    rkre_map map = {0};
    for (uint64_t key = 0; key < 5000; key++)
        assert_true(rkre_map_put(&map, key << 32, key));
    for (uint64_t key = 0; key < 5000; key++)
        assert_int_equal(*rkre_map_get(&map, key << 32), key);
    assert_null(rkre_map_get(&map, 1));
    rkre_map_free(&map);
}

static void overlaid_extents_equal_a_plain_array(void **state)
{
    (void)state;
    enum {
        SIZE = 300
    };
    uint8_t source[SIZE], plain[SIZE] = {0}, read[SIZE];
    uint64_t seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        source[i] = (uint8_t)rkre_random(&seed);
    rkre_memory *memory = rkre_memory_create(NULL);
    rkre_event event = {.kind = RKRE_EVENT_BUFFER,
                        .buffer = {.id = 7, .address = 64, .size = SIZE}};
    assert_int_equal(rkre_memory_apply(memory, &event, NULL), 0);
    const rkre_buffer *buffer = rkre_memory_find(memory, 0, 64 + SIZE - 1);
    assert_non_null(buffer);
    assert_null(rkre_memory_find(memory, 0, 64 + SIZE));
    assert_null(rkre_memory_find(memory, 1, 64));
    assert_false(rkre_memory_read(buffer, 0, read, 1));
    for (int round = 0; round < 3000; round++) {
        rkre_extent extent = {.offset = rkre_random(&seed) % SIZE};
        extent.size = rkre_random(&seed) % RKRE_MIN(SIZE - extent.offset + 1, 40);
        memset(plain + extent.offset, 0, extent.size);
        if (round % 3) {
            extent.bytes = source + round % 200;
            memcpy(plain + extent.offset, extent.bytes, extent.size);
        }
        event = (rkre_event){.kind = RKRE_EVENT_DATA, .data = {7, false, &extent, 1}};
        assert_int_equal(rkre_memory_apply(memory, &event, NULL), 0);
        rkre_memory_read(buffer, 0, read, SIZE);
        assert_memory_equal(read, plain, SIZE);
    }
    rkre_memory_free(memory);
}

static uint32_t started(const rkre_soc *soc, uint32_t core_mask, size_t position)
{
    rkre_submit submit = {.task_start = 9, .task_number = 1, .core_mask = core_mask};
    for (uint32_t slot = 0; slot < RKRE_SLOTS; slot++)
        submit.slots[slot] = (rkre_slot){slot, 1};
    rkre_range ranges[RKRE_MAX_CORES];
    return rkre_submit_ranges(&submit, soc, ranges) > position ? ranges[position].slot.start : 99;
}

static void cores_take_the_slots_that_the_driver_reads(void **state)
{
    (void)state;
    const rkre_soc *rk3588 = rkre_soc_default();
    assert_int_equal(started(rk3588, 0, 0), 0);
    assert_int_equal(started(rk3588, 0, 1), 99);
    assert_int_equal(started(rk3588, 4, 0), 2);
    assert_int_equal(started(rk3588, 3, 1), 1);
    assert_int_equal(started(rk3588, 7, 0), 2);
    assert_int_equal(started(rk3588, 7, 2), 4);
    assert_int_equal(started(rk3588, 5, 0), 99);
    assert_int_equal(started(rkre_soc_by_name("rk3568", NULL), 0, 0), 9);
    assert_int_equal(rkre_soc_amount(rk3588, 108), 0x37);
    assert_int_equal(rkre_soc_amount(rk3588, 13), 8);
    assert_int_equal(rkre_soc_amount(rkre_soc_by_name("rk3568", NULL), 112), 115);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_parsed_whole),
        cmocka_unit_test(text_from_files_is_harmless),
        cmocka_unit_test(fp16_rounds_to_nearest_even),
        cmocka_unit_test(a_map_keeps_every_key),
        cmocka_unit_test(overlaid_extents_equal_a_plain_array),
        cmocka_unit_test(cores_take_the_slots_that_the_driver_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
