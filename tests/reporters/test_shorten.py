import csv
import random
import re

import pytest
from rich.cells import cell_len

from flatstat._reporters.terminal.shorten import Names, natural_width, shorten

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, at::native::{}, std::array<char*, 3ul> >(int, char*)"


def check(names, width):
    short = shorten(names, width)
    assert set(short) == set(names)
    assert len(set(short.values())) == len(short)
    assert all(cell_len(text) <= width and text.isprintable() for text in short.values())
    return [short[name] for name in names]


@pytest.mark.parametrize(
    ("width", "short"),
    [
        (60, "ns::gemm<ns::Tile<4>, float>(float const*, int)"),
        (30, "ns::gemm<ns::Tile<4>, float>"),
        (24, "ns::gemm<Tile<4>, float>"),
        (20, "gemm<Tile<4>, float>"),
        (14, "gemm<Tile<4>,…"),
    ],
)
def test_the_least_telling_parts_go_first(width, short):
    assert check(["void ns::gemm<ns::Tile<4>, float>(float const*, int) [clone .kd]"], width) == [short]


def test_instances_of_a_template_show_their_operation():
    operations = ["CUDAFunctor_add<float>", "BinaryFunctor<float, at::MulFunctor<float> >", "FillFunctor<float>"]
    names = [ELEMENTWISE.format(operation) for operation in operations]
    assert [text.split("…")[1] for text in check(names, 24)] == ["CUDAFunctor_add", "MulFunctor", "FillFunctor"]


def test_a_difference_deep_in_a_long_name_is_shown():
    padding = "detail::wrapper<int, long>, " * 55
    names = [f"void rocprim::trampoline_kernel<{padding}{word}, {padding}int>(int)" for word in ("scan", "merge")]
    assert check(names, 30) == ["trampoline_kernel…scan", "trampoline_kernel…merge"]


def test_a_difference_in_the_middle_of_a_plain_name_is_shown():
    names = [f"Cijk_Alik_Bljk_SB_Bias_{tile}_SN_1LDSB0_APM1_WS64_WG64_4_1" for tile in ("MT64x16", "MT32x32")]
    assert [text.split("…")[1] for text in check(names, 24)] == ["MT64x16", "MT32x32"]


def test_names_are_demangled_and_python_frames_lose_their_folders():
    names = ["_Z4stepPd.kd", "torch/nn/modules/linear.py(124): forward"]
    assert check(names, 24) == ["step(double*)", "linear.py(124): forward"]


def test_names_that_would_look_alike_are_numbered():
    names = ["f(int)", "_Z1fi", "f(int) ", "f(int) #1", "é", "e\u0301", "\n", "\\n"]
    assert check(names, 20)[:4] == ["f(int) #2", "f(int) #3", "f(int) #4", "f(int) #1"]


def test_any_names_fit_and_stay_apart():
    rng = random.Random(0)
    pieces = [*"<>(),_ ab1…\x1b", "::", "計算", "void ", "kernel", "elementwise", "x" * 30, "#1"]
    for _ in range(300):
        stem = rng.choice(["", "void ns::kernel<"]) + "".join(rng.choices(pieces, k=rng.randrange(8)))
        check([stem + "".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(20)], rng.randrange(8, 50))


def test_real_names_fit_and_stay_apart(shared):
    for path in (shared / "corpus" / "expected").glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            check([row["name"] for row in csv.DictReader(file) if "name" in row], 20)


def test_a_word_from_the_middle_does_not_pass_for_the_end():
    names = ["[CUDA memcpy Host-to-Device]", "[CUDA memcpy Device-to-Device]"]
    assert shorten(names, 24)[names[0]] == "…memcpy Host-to-Device]"


def test_a_cutlass_kernel_goes_by_its_argument():
    names = [f"cutlass_80_tensorop_bf16_s16816gemm_{tile}_tn_align8" for tile in ("64x64", "256x128")]
    short = check([f"void cutlass::Kernel2<{name}>({name}::Params)" for name in names], 28)
    assert short == ["cutlass_80…s16816gemm_64x64…", "cutlass…s16816gemm_256x128…"]


@pytest.mark.parametrize(
    ("names", "short"),
    [(["f(int)", "f(float)"], ["f(int)", "f(float)"]), (["f(int)", "f(int) [clone .kd]"], ["f(int) #1", "f(int) #2"])],
)
def test_names_that_differ_only_at_their_end_ask_for_room(names, short):
    assert check(names, natural_width(names)) == short


def test_tile_sizes_and_layouts_stay_whole():
    names = [
        f"sm80_xmma_gemm_f32f32_{layout}_n_tilesize{tile}_stage3_execute_kernel__5x_cublas"
        for tile in ("32x256x8", "64x128x8", "32x32x8")
        for layout in ("nn", "tn")
    ]
    assert check(names, 28)[:2] == ["sm80_xmma_gemm…nn…32x256x8…", "sm80_xmma_gemm…tn…32x256x8…"]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (ELEMENTWISE.format("CUDAFunctor_add<float>"), "…CUDAFunctor_add"),
        ("cudnn_infer_ampere_scudnn_128x64_relu_interior_nn_v1", "cudnn…scudnn_128x64…"),
        ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD…"),
        ("cudaStreamSynchronize", "…StreamSynchronize"),
        ("ncclDevKernel_AllReduce_Sum_f32_RING_LL", "nccl…AllReduce_Sum…"),
        ("torch/nn/modules/module.py(1743): _call_impl", "module.py…_call_impl"),
        ("autograd::engine::evaluate_function: AddmmBackward0", "…AddmmBackward0"),
        ("aclnnForeachAddList_ForeachAddList", "aclnnForeachAddList…"),
    ],
)
def test_a_cut_falls_between_words_and_keeps_the_one_that_identifies(name, short):
    assert Names([name]).within(20)[name] == (short, True)


@pytest.mark.parametrize(
    "name",
    [
        "DistributedDataParallel.forward [user_annotation]",
        "void vllm::scaled_fused_add_rms_norm_kernel<c10::Half, 8>(float*)",
        "[[512],[141,2048],[2048,512],[],[]]",
        "cudaDeviceGetStreamPriorityRange",
    ],
)
def test_a_cut_that_loses_a_telling_word_says_so(name):
    assert [Names([name]).within(width)[name].is_readable for width in (20, 60)] == [False, True]


def test_no_real_name_that_counts_as_readable_has_a_broken_word(shared):
    cut = 0
    for path in (shared / "corpus" / "expected").glob("kineto*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            names = [row["name"] for row in csv.DictReader(file) if not row["name"].startswith("_Z")]
        for name, (text, is_readable) in Names(names).within(20).items():
            if is_readable and "…" in text:
                cut += 1
                pieces = re.findall(r"[A-Za-z]+", text)
                assert all(re.search(rf"((?<![a-z])|(?=[A-Z])){piece}(?![a-z])", name) for piece in pieces), text
    assert cut > 50
