"""Which accesses, loops and calls get hooks."""

import re

import pytest
from ringprint.build.accesses import Hook
from ringprint.build.instrument import instrument
from ringprint.build.objects import emit_ir
from ringprint.build.runtimes import open_runtime


@pytest.fixture
def hooked(tmp_path):
    def hooked(text, order="memory", level="-O0", is_program=True):
        (tmp_path / "f.c").write_text(text)
        with open_runtime() as runtime:
            plain = emit_ir("f.c", ["-g", level], tmp_path, runtime)
            module = instrument(plain, order, runtime, is_program=is_program)
        return "\n".join(line for line in module.splitlines() if line.startswith("  "))

    return hooked


def accesses(code):
    """The size and kind of each ordered access."""
    found = re.findall(r'"rp_access \$0, \$2, (\d+), \d, (\d+)"', code)
    return [(int(size), Hook(int(hook) & 0xFF)) for size, hook in found]


def test_shared_accesses_are_ordered_and_loads_enter_the_checksum(hooked):
    code = hooked("short a; long double b; void f(void) { b = a; }")
    assert accesses(code) == [(2, Hook.READ), (10, Hook.WRITE)]
    assert code.count("rp_mix") == 1


def test_constants_and_private_locals_are_not_ordered(hooked):
    text = "const int t[2] = {1, 2}; int f(int i) { int a[2]; a[i] = t[i]; return a[0]; }"
    assert accesses(hooked(text)) == []


@pytest.mark.parametrize("escape", ["g(&a[1])", "g((int *)(long)a)", "int *p = a; g(p)"])
def test_a_local_whose_address_escapes_is_ordered(hooked, escape):
    code = hooked(f"void g(int *); void f(void) {{ int a[2]; {escape}; a[0] = 1; }}")
    assert accesses(code) == [(4, Hook.WRITE)]


def test_sync_order_keeps_only_atomics_with_their_memory_orders(hooked):
    text = """int a, b; void f(void) {
        a = 1;
        __atomic_store_n(&b, 1, __ATOMIC_RELEASE);
        a = __atomic_load_n(&b, __ATOMIC_RELAXED);
        __sync_bool_compare_and_swap(&b, 1, 2);
    }"""
    swap = Hook.READ | Hook.WRITE | Hook.COMPARE | Hook.ACQUIRE | Hook.RELEASE
    expected = [Hook.WRITE | Hook.RELEASE, Hook.READ, swap]
    assert accesses(hooked(text, "sync")) == [(4, hook | Hook.ATOMIC) for hook in expected]


def test_copies_that_code_generation_would_hide_become_calls(hooked):
    text = "struct s { long w[9]; } a, b; void g(struct s); void f(void) { a = b; g(a); }"
    code = hooked(text)
    assert code.count("@__rp_memcpy") == 2
    assert "@llvm.memcpy" not in code


@pytest.mark.parametrize("order", ["sync", "memory"])
def test_a_loop_without_accesses_still_reaches_a_safepoint(hooked, order):
    assert "rp_tick" in hooked("void f(void) { for (;;); }", order, "-O2")


def test_a_tight_loop_tests_its_budget_in_its_own_branch(hooked):
    text = "long f(long n) { long s = 0; do s += n = n * 3 % 7; while (n != 1); return s; }"
    code = hooked(text, "sync", "-O2")
    body, _, detour = code.partition("label %rp-detour-0")
    assert "br i1" in body.splitlines()[-1]
    assert ("rp_tick" in body, "rp_tick" in detour) == (False, True)


def test_only_the_programs_calls_set_the_site(hooked):
    text = "void g(void); void f(void) { g(); }"
    assert hooked(text).count("rp_site") == 2
    assert "rp_site" not in hooked(text, is_program=False)


def test_a_naked_function_gets_only_the_hooks_that_keep_every_register(hooked):
    code = hooked('__attribute__((naked)) void f(void) { __asm__("1: jmp 1b"); }')
    assert re.findall(r"rp_\w+", code) == ["rp_asm_tick"]
