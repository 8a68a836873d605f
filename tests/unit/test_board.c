/* Which machines may vouch for a result as silicon. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/board.h"

static const rkre_board ROCK_5B = {
    .compatible = {"radxa,rock-5b\0rockchip,rk3588"},
    .firmware_calls = {"smc"},
    .is_arm = true,
    .node_major = 226,
};

static void only_a_board_is_real(void **state)
{
    (void)state;
    assert_true(rkre_board_is_real(&ROCK_5B));
    rkre_board others[] = {ROCK_5B, ROCK_5B, ROCK_5B, ROCK_5B, ROCK_5B, ROCK_5B, ROCK_5B, ROCK_5B};
    others[0].compatible = (rkre_property){""};
    others[1].compatible = (rkre_property){"rkre,vm\0rockchip,rk3588"};
    others[2].compatible = (rkre_property){"rockchip,rk3588\0linux,dummy-virt"};
    others[3].firmware_calls = (rkre_property){"hvc"};
    others[4].is_arm = false;
    others[5].has_emulated_devices = true;
    others[6].node_major = 0;
    others[7].node_major = 1; /* /dev/null, under a stand-in for the driver */
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(rkre_board_is_real(&others[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_board_is_real)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
