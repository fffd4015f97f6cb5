import pytest
from analysis_databases import query

from flatstat._integrations.analysis_db.database import Kernel
from flatstat._integrations.analysis_db.matching import Index

NAMES = [
    "void ns::scale<float>(float*, int)",
    "void ns::scale<double>(double*, int)",
    "ns::only(float const*, unsigned long)",
    "gemm_large",
    "void wrap<std::pair<int, std::vector<int> > >(int)",
    # As GNU c++filt prints the lambdas that are mangled below.
    "void each<run()::{lambda(auto:1)#1}>(run()::{lambda(auto:1)#1})",
    "void each<run()::{lambda(auto:1)#2}>(run()::{lambda(auto:1)#2})",
    "void each<run()::{lambda(int)#3}>(run()::{lambda(int)#3})",
]


def index(names):
    return Index(Kernel(key, key, None, name) for key, name in enumerate(names))


@pytest.mark.parametrize(
    ("traced", "link", "keys"),
    [
        ("void ns::scale<float>(float*, int) [clone .kd]", "exact", [0]),
        (" gemm_large.kd ", "exact", [3]),
        ("_ZN2ns5scaleIdEEvPT_i.kd", "exact", [1]),
        ("_ZN2ns4onlyEPKfm", "exact", [2]),
        ("void wrap<std::pair<int, std::vector<int>>>(int)", "exact", [4]),
        ("_Z4eachIZ3runvEUlT_E_EvS0_", "exact", [5]),
        ("_Z4eachIZ3runvEUlT_E0_EvS0_", "exact", [6]),
        ("_Z4eachIZ3runvEUliE1_EvT_", "exact", [7]),
        ("only", "short", [2]),
        ("ns::only", "short", [2]),
        ("ns::scale<double>", "short", [1]),
        ("void ns::scale<dou", "short", [1]),
        ("gemm_l...", "short", [3]),
        ("scale", "ambiguous", [0, 1]),
        ("void ns::scale<...", "ambiguous", [0, 1]),
        ("gemm", "none", []),
        ("other::only", "none", []),
        ("ns::only(int)", "none", []),
        ("void ns::scale<int>(int*, int)", "none", []),
        ("...", "none", []),
        ("", "none", []),
    ],
)
def test_a_name_links_only_to_what_it_can_stand_for(traced, link, keys):
    match = index(NAMES).find(traced)
    assert (match.link, sorted(kernel.key for kernel in match.kernels)) == (link, keys)


def test_one_name_stored_twice_is_ambiguous():
    assert index(["f(int)", "f(int) [clone .kd]"]).find("f(int)").link == "ambiguous"


def test_rocprofv3s_own_mangled_and_truncated_names_find_its_demangled_ones(shared, tmp_path):
    copy = tmp_path / "results.db"
    copy.write_bytes((shared / "corpus/rocm/rocpd/bmm_21_results.db").read_bytes())
    fields = "kernel_name, display_name, json_extract(extdata, '$.truncated_kernel_name')"
    symbols = query(copy, f"SELECT DISTINCT {fields} FROM rocpd_info_kernel_symbol WHERE kernel_name != ''")
    kernels = index(dict.fromkeys(display for _, display, _ in symbols))
    assert any(mangled.startswith("_Z") for mangled, _, _ in symbols)
    for mangled, display, truncated in symbols:
        assert [kernel.name for kernel in kernels.find(mangled).kernels] == [display]
        assert display in [kernel.name for kernel in kernels.find(truncated).kernels]
