"""Which accesses, loops and calls get hooks."""

import re

import pytest
from ringprint.base.errors import BadInput
from ringprint.build.accesses import Hook, Manner
from ringprint.build.assembly import place_hooks
from ringprint.build.instrument import instrument
from ringprint.build.objects import emit_ir, emit_object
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
    found = re.findall(r'"rp_access \$0, \$3, (\d+), \d, (\d+), \d+"', code)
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


def in_assembly(code):
    found = re.findall(r"rp_asm_access (\d+), \d, (\d+)", code)
    return [(int(size), Hook(int(hook) & 0xFF)) for size, hook in found]


READ, WRITE, UPDATE = Hook.READ, Hook.WRITE, Hook.READ | Hook.WRITE
LOCKED = UPDATE | Hook.ATOMIC | Hook.ACQUIRE | Hook.RELEASE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("movzbl (%rdi), %eax; movw %ax, x(%rip)", [(1, READ), (2, WRITE)]),
        ("cmp %eax, (%rdi); add %al, 8(%rdi,%rsi,4)", [(4, READ), (1, UPDATE)]),
        ("shll %cl, x; setne %fs:8", [(4, UPDATE), (1, WRITE)]),
        ("xchg (%rdi), %rax; LOCK\n incw (%rdi)", [(8, LOCKED), (2, LOCKED)]),
        ("lock/cmpxchg16b (%rdi)", [(16, LOCKED | Hook.COMPARE)]),
        ("movss %xmm0, (%rdi); movq (%rdi), %xmm0", [(4, WRITE), (8, READ)]),
        ("pand (%rdi), %mm0; movups %xmm0, (%rdi)", [(8, READ), (16, WRITE)]),
        ("fldt (%rdi); fistpl (%rdi); call *(%rdi)", [(10, READ), (4, WRITE), (8, READ)]),
        ("lea (%rdi), %rax; prefetchw (%rdi); movl $x, 8(%rsp) # incl (%rdi)", []),
        (".pushsection .data; .quad x; .popsection; .p2align 4; fxch %st(1)", []),
    ],
)
def test_an_instruction_gets_a_hook_of_its_own_size_and_kind(text, expected):
    hooked = place_hooks(text.replace("$", "$$"), (), is_barrier=False, orders_memory=True)
    assert (in_assembly(hooked.text), hooked.unseen) == (expected, ())


@pytest.mark.parametrize(
    "text",
    [
        *("rep movsb", "syscall", "sgdt (%rdi)", "movq %gs:0, %rax", "movq %rdi, %rsp"),
        *(".byte 0xf0", ".intel_syntax noprefix", "jmp .+2", "lock"),
    ],
)
def test_an_instruction_that_cannot_have_one_is_named(text):
    assert place_hooks(text, (), is_barrier=True, orders_memory=True).unseen == (text,)


def test_hooks_do_not_move_the_targets_of_a_computed_jump():
    text = "lea 1f(%rip), %rax; add %rsi, %rax; jmp *%rax; 1: incb (%rdi); incb (%rdi)"
    hooked = place_hooks(text, (), is_barrier=True, orders_memory=True)
    assert (hooked.text, hooked.unseen) == (text, ("jmp *%rax",))


def test_sync_order_keeps_only_the_atomics_of_assembly(hooked):
    text = 'int a; void f(void) { __asm__("incl %0; lock incl %0" : "+m"(a)); }'
    assert in_assembly(hooked(text, "sync")) == [(4, LOCKED)]


@pytest.mark.parametrize(
    "call",
    [
        "%r = call VALUES @llvm.masked.load(ptr %p, i32 4, MASK, VALUES %v)",
        "%r = call VALUES @llvm.masked.gather(<4 x ptr> %s, i32 4, MASK, VALUES %v)",
        "%r = call VALUES @llvm.masked.expandload(ptr %p, MASK, VALUES %v)",
        "call void @llvm.masked.store(VALUES %v, ptr %p, i32 4, MASK)",
        "call void @llvm.masked.scatter(VALUES %v, <4 x ptr> %s, i32 4, MASK)",
        "call void @llvm.masked.compressstore(VALUES %v, ptr %p, MASK)",
    ],
)
def test_a_masked_access_is_one_for_each_lane(call):
    kind = READ if call.startswith("%r") else WRITE
    header = "define void @f(ptr %p, <4 x ptr> %s, MASK, VALUES %v)"
    module = f"\n{header} {{\nentry:\n  {call}\n  ret void\n}}\n"
    module = module.replace("VALUES", "<4 x i32>").replace("MASK", "<4 x i1> %m")
    with open_runtime() as runtime:
        assert accesses(instrument(module, "memory", runtime, is_program=True)) == [(4, kind)] * 4
        assert emit_object(module, "memory", runtime, is_program=True)


def test_an_intrinsic_that_is_not_known_is_refused_with_its_line(hooked):
    text = """__attribute__((target("movdiri"))) void f(void *p) {
        __builtin_ia32_directstore_u32(p, 1);
    }"""
    with pytest.raises(BadInput, match=r"f\.c:2: .* llvm\.x86\.directstore32"):
        hooked(text)


def test_so_is_an_instruction():
    module = "\ndefine void @f(ptr %p) {\nentry:\n  %v = va_arg ptr %p, i32\n  ret void\n}\n"
    with open_runtime() as runtime, pytest.raises(BadInput, match="the instruction va_arg"):
        instrument(module, "memory", runtime, is_program=True)


def test_assembly_that_refers_to_an_operand_which_it_lacks_is_refused_with_its_line(hooked):
    with pytest.raises(BadInput, match=r"f\.c:1: this assembly has no operand 2\."):
        hooked('void f(int *p) { __asm__ volatile("incl %[x]2" : [x] "+m"(*p)); }')


def test_a_function_that_a_loader_would_choose_is_refused(hooked):
    with pytest.raises(BadInput, match="dynamic loader"):
        hooked('void *pick(void) { return 0; } void f(void) __attribute__((ifunc("pick")));')


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_only_the_chosen_variable_is_loaded_though_its_value_is_used_later(hooked, level):
    source = """
        int a, b, g(void);
        _Atomic int ready;
        int f(int v) { int x = *(ready ? &a : &b); ready = 2; return v ? g() + x : 0; }
    """
    assert not re.search(r"load i32, ptr @[ab]\b", hooked(source, level=level))


def test_a_hook_gives_the_exact_order_and_a_locked_access_has_one_even_if_private(hooked):
    text = """int a, e; void f(void) {
        int private = 0;
        __atomic_fetch_add(&private, 0, __ATOMIC_RELAXED);
        __atomic_thread_fence(__ATOMIC_ACQ_REL);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        __atomic_compare_exchange_n(&a, &e, 1, 1, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
        __atomic_compare_exchange_n(&a, &e, 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE);
    }"""
    manners = re.findall(r'rp_access .*, (\d+)", "', hooked(text, "sync"))
    strong = Manner.SEQ_CST | Manner.FAILS_ACQUIRE
    assert list(map(int, manners)) == [0, 0, Manner.SEQ_CST, Manner.WEAK, strong]
