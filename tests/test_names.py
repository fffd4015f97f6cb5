import random
import shutil
import subprocess

import numpy as np
import pytest

from flatstat._model.names import base_name, demangle, kernel_name, printable, signature

MANGLED = ["_Z3fooi", "_ZN2at6native6kernelIfLi4EEEvPT_i", "_ZN12_GLOBAL__N_14stepEPKdPd", "_ZNK3Foo3barEv"]


@pytest.mark.skipif(not shutil.which("c++filt"), reason="needs binutils")
def test_demangling_agrees_with_binutils():
    expected = subprocess.run(["c++filt", *MANGLED, "_Z3fooi.kd"], capture_output=True, text=True, check=True).stdout
    assert [demangle(name) for name in [*MANGLED, "_Z3fooi.kd"]] == expected.splitlines()


@pytest.mark.parametrize(
    "name", ["i", "f", "main", "_Z3fo", "_Z", "?", "_Z3f\0oi", "_Z3f\udc80oi", "_Z" + "Z" * 500_000]
)
def test_what_is_not_a_whole_symbol_is_left_alone(name):
    assert demangle(name) == name


def expression_template(depth):
    return "_Z1f1AIiiE" + "".join(f"S_IS{np.base_repr(i, 36)}_S{np.base_repr(i, 36)}_E" for i in range(depth))


def test_a_name_that_would_demangle_to_gigabytes_stays_mangled():
    assert demangle(expression_template(60)) == expression_template(60)
    assert demangle(expression_template(10)).count("int") == 2**12 - 2


@pytest.mark.parametrize("name", ["foo(int)", " foo(int) ", "foo(int) [clone .kd]", "_Z3fooi", "_Z3fooi.kd"])
def test_a_kernel_has_one_name_in_every_tool(name):
    assert kernel_name(name) == "foo(int)"


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("void ns::foo<ns::Bar<int, ns::Baz<float> >, 4>(float*, int) [clone .kd]", "ns::foo"),
        ("_ZN2at6native6kernelIfLi4EEEvPT_i.kd", "at::native::kernel"),
        ("__amd_rocclr_fillBuffer.kd", "__amd_rocclr_fillBuffer"),
        ("void (anonymous namespace)::step<1>(double const*)", "(anonymous namespace)::step"),
        ("void at::<unnamed>::step<(int)1>(T1)", "at::<unnamed>::step"),
        ("std::enable_if<!(1>2), void>::type internal::gemvx::kernel<int>(P<int>)", "internal::gemvx::kernel"),
        ("unsigned long const* Grid<3>::at(int) const &", "Grid::at"),
        ("bool ns::operator<(A const&, A const&)", "ns::operator<"),
        ("S& ns::operator<< <int>(S&, V<int>)", "ns::operator<<"),
        ("Functor<int>::operator()(int) const", "Functor::operator()"),
        ("run(int)::{lambda(int)#2}::operator()(int) const", "run::{lambda(int)#2}::operator()"),
        ("Tree<int>::~Tree()", "Tree::~Tree"),
        ("void cut<std::array<int, 4", "cut"),
        ("void send<int, 3ul>(int, MPI_Comm) [mpi.cpp:118]", "send [mpi.cpp:118]"),
    ],
)
def test_base_name(name, base):
    assert base_name(name) == base


@pytest.mark.parametrize(
    "name",
    [
        *("", "aten::add_", "Memcpy HtoD (Pageable -> Device)", "step (3)", "draw frame(3)", "<module>", "[other]"),
        *("torch/nn/module.py(1743): _call_impl", "<built-in method add of Tensor object at 0x7f>", "a < b"),
        *("fib (example/fib.py:8)", "enumerate(DataLoader)#_Iter.__next__", "(program)", "<string>(1): <module>"),
    ],
)
def test_base_name_leaves_prose_alone(name):
    assert base_name(name) == name


def test_any_text_can_be_taken_apart():
    rng = random.Random(1)
    pieces = [*"<>()[]{}:, &*~\0", "::", "a", "void ", "operator", " const", "->"]
    names = ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(20_000)]
    names += [piece * 100_000 + "(" for piece in ("<", "a ", "a::", "a<>", "()", " const")]
    for name in names:
        if parts := signature(name):
            assert name.endswith(parts.function + parts.arguments + parts.note)


def test_printable_escapes_what_a_terminal_would_act_on():
    assert printable("a\x1b[2J\n\x9b\u202e\udc80 é計") == r"a\x1b[2J\n\x9b\u202e\udc80 é計"
