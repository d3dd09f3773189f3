# RUN: %pytest %s
"""What unmat-compile says of a plan."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from commands import EXAMPLES, EXP_MATMUL, fail, save_inputs, succeed, write_program

FORMATS = ["plan", "plan-json", "plan-svg"]
SVG = "{http://www.w3.org/2000/svg}"


def explain(program, *flags):
    return json.loads(succeed("unmat-compile", program, "--emit=plan-json", *flags))


def find(plan, name):
    (tensor,) = (tensor for tensor in plan["tensors"] if tensor["name"] == name)
    return tensor


def draw(program, *flags):
    return ElementTree.fromstring(succeed("unmat-compile", program, "--emit=plan-svg", *flags))


def write_main(arguments, result, body):
    return write_program(f"func.func @main({arguments}) -> {result} {{\n{body}\n}}")


def write_gathered_product():
    """An intermediate that is costly, and read at positions from the data."""
    return write_main(
        "%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %rows: tensor<?xi64>",
        "tensor<?x?xf32>",
        """%p = unmat.matmul %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
        %r = unmat.gather %p, %rows axis 0 : (tensor<?x?xf32>, tensor<?xi64>) -> tensor<?x?xf32>
        return %r : tensor<?x?xf32>""",
    )


def test_totals_follow_the_formulas():
    rows, columns = 3001, 1031
    plan = explain(EXP_MATMUL, f"--shapes={rows}x5,5x{columns},{columns}x2")
    assert (plan["version"], plan["entry"], plan["sizes_assumed"]) == (1, "main", False)
    pairs = rows * columns
    assert plan["before"] == {"operations": pairs * (2 * 5 + 1 + 2 * 2), "peak_bytes": 8 * pairs}
    # The plan also scales one operand by log2(e).
    assert 0 <= plan["after"]["operations"] - plan["before"]["operations"] < pairs / 2
    assert plan["after"]["peak_bytes"] == 8 * rows + sum(plan["workspace"].values())
    fates = [tensor["fate"] for tensor in plan["tensors"]]
    assert fates == 3 * ["input"] + 2 * ["streamed"] + ["result"]
    exponentials = find(plan, "%e")
    assert (exponentials["shape"], exponentials["times"]) == ([rows, columns], 1)
    assert [plan["tensors"][operand]["name"] for operand in exponentials["operands"]] == ["%s"]


def test_the_manual_names_every_field():
    plan = explain(EXP_MATMUL)
    kernel = plan["kernels"][0]
    parts = [plan, plan["before"], plan["workspace"], plan["tensors"][0], kernel, *kernel["writes"]]
    manual = (EXAMPLES.parent / "programs.md").read_text()
    assert [field for part in parts for field in part if f"`{field}`" not in manual] == []


def plan_and_run(rows, columns, *flags):
    """The plan, and the workspace that a run takes."""
    shapes = [(rows, 5), (5, columns), (columns, 2)]
    inputs = save_inputs(*(np.zeros(shape, np.float32) for shape in shapes))
    printed = succeed("unmat-run", EXP_MATMUL, *inputs, "--repeat=1", "--threads=1", *flags)
    plan = explain(EXP_MATMUL, "--shapes=" + ",".join(f"{m}x{n}" for m, n in shapes), *flags)
    return plan, int(printed.split()[-1])


@pytest.mark.parametrize(
    "rows, columns, flags",
    [(3001, 1031, ["--strict"]), (3, 200_003, []), (3001, 1031, ["--budget=2KiB"])],
)
def test_workspace_is_that_of_a_run(rows, columns, flags):
    plan, taken = plan_and_run(rows, columns, *flags)
    assert sum(plan["workspace"].values()) == taken


def test_workspace_of_a_series_is_a_close_bound():
    plan, taken = plan_and_run(30_001, 10_031)
    assert any(kernel["series"] for kernel in plan["kernels"])
    assert taken <= sum(plan["workspace"].values()) <= 1.25 * taken


def test_a_stored_value_has_its_reason():
    plan = explain(write_gathered_product(), "--shapes=100x200,200x300,5000")
    product = find(plan, "%p")
    assert (product["fate"], product["reason"]) == ("stored", "it is read at computed positions")
    assert plan["workspace"]["shared_bytes"] >= product["bytes"] == 4 * 100 * 300


@pytest.mark.parametrize("output", FORMATS)
def test_a_budget_that_cannot_be_met_is_the_usual_error(output):
    command = [
        "unmat-compile",
        write_gathered_product(),
        "--shapes=100x200,200x300,5000",
        "--budget=1KB",
    ]
    message = fail(*command, f"--emit={output}")
    assert "program.mlir:2:" in message and "cannot be met" in message
    assert message == fail(*command, "--emit=llvm")


def test_recomputation_is_counted():
    square = "tensor<8192x8192xf32>"
    program = write_main(
        "%a: tensor<8192x3xf32>, %b: tensor<3x8192xf32>, %v: tensor<8192xf32>",
        "tensor<8192xf32>",
        f"""%s = unmat.matmul %a, %b : (tensor<8192x3xf32>, tensor<3x8192xf32>) -> {square}
        %t = math.tanh %s : {square}
        %u = unmat.matmul %t, %v : ({square}, tensor<8192xf32>) -> tensor<8192xf32>
        %r = unmat.matmul %t, %u : ({square}, tensor<8192xf32>) -> tensor<8192xf32>
        return %r : tensor<8192xf32>""",
    )
    plan = explain(program, "--budget=8MiB")
    assert [find(plan, name)["times"] for name in ("%s", "%t", "%u")] == [2, 2, 1]
    assert plan["after"]["operations"] - plan["before"]["operations"] == 8192**2 * (2 * 3 + 1)
    assert "computed 2 times" in succeed("unmat-compile", program, "--emit=plan", "--budget=8MiB")


@pytest.mark.parametrize(
    "axes, shape",
    [((0, 1, 2), (24,)), ((1, 0, 2), (24,)), ((2, 0, 1), (4, 6)), ((2, 0, 1), (8, 3))],
)
def test_a_reshape_copies_where_numpy_does(axes, shape):
    source = np.zeros((2, 3, 4), np.float32)
    moved = source.transpose(axes)
    before, between, after = (
        f"tensor<{'x'.join(map(str, extents))}xf32>"
        for extents in (source.shape, moved.shape, shape)
    )
    program = write_main(
        f"%x: {before}",
        after,
        f"""%t = unmat.transpose %x axes {list(axes)} : ({before}) -> {between}
        %flat = unmat.reshape %t to {list(shape)} : ({between}) -> {after}
        %r = math.exp %flat : {after}
        return %r : {after}""",
    )
    plan = explain(program)
    is_view = np.shares_memory(moved.reshape(shape), source)
    assert find(plan, "%flat")["view"] == is_view
    assert plan["before"]["peak_bytes"] == source.nbytes * (1 if is_view else 2)


def test_a_product_copies_a_broadcast_only_if_its_batch_does_not_merge():
    program = EXAMPLES / "broadcast_matmul.mlir"
    copied = explain(program, "--shapes=1000x10x3x4,10x4x5")
    assert copied["before"]["peak_bytes"] == 4 * 1000 * 10 * (4 * 5 + 3 * 5)
    in_place = explain(program, "--entry=from_left", "--shapes=100x100,50x100x100")
    assert in_place["before"]["peak_bytes"] == 4 * 50 * 100 * 100


def test_assumed_sizes_agree_with_the_program():
    program = write_main(
        "%a: tensor<?x?xf32>, %b: tensor<7x?xf32> {unmat.size_hint = array<i64: 7, 99>}",
        "tensor<?x?xf32>",
        """%r = unmat.matmul %a, %b : (tensor<?x?xf32>, tensor<7x?xf32>) -> tensor<?x?xf32>
        return %r : tensor<?x?xf32>""",
    )
    plan = explain(program)
    assert plan["sizes_assumed"]
    assert [tensor["shape"] for tensor in plan["tensors"]] == [[16384, 7], [7, 99], [16384, 99]]


def test_ops_that_share_a_line_have_their_own_fates():
    program = write_program(
        """!t = tensor<64xf32>
        func.func private @f(%x: !t) -> !t { %y = math.sin %x : !t return %y : !t }
        func.func @main(%x: !t) -> !t {
          %dead = call @f(%x) : (!t) -> !t  %live = call @f(%x) : (!t) -> !t
          %r = math.cos %live : !t  return %r : !t
        }"""
    )
    _, dead, live, _ = explain(program)["tensors"]
    assert (dead["name"], dead["line"]) == (live["name"], live["line"]) == ("%y", 2)
    assert (dead["reason"], live["fate"]) == ("no result depends on it", "streamed")


def test_user_text_stays_text():
    program = write_program(
        r"""!t = tensor<64xf32>
        func.func @"<a>&"(%x: !t) -> !t {
          %y = math.sin %x : !t loc("</text>\1B\FF\EF\BF\BF{0}"("model.py":7:1))
          %r = math.cos %y : !t
          return %r : !t
        }"""
    )
    name = "</text> \ufffd\ufffd{0}"
    tensor = find(explain(program), name)
    assert (tensor["file"], tensor["line"], tensor["source"]) == ("model.py", 7, None)
    picture = draw(program)
    assert picture.find(f"{SVG}title").text.startswith("@<a>&")
    assert any(name in text.text for text in picture.iter(f"{SVG}text"))
    assert "model.py:7" in succeed("unmat-compile", program, "--emit=plan")


def test_squares_follow_the_stated_scale():
    picture = draw(EXP_MATMUL, "--shapes=1048576x5,5x65536,65536x2")
    # The first of each kind, since the legend comes last.
    sides = {
        box.get("class"): float(box.get("width")) for box in [*picture.iter(f"{SVG}rect")][-8::-1]
    }
    assert sides["ghost"] == sides["stored"]
    assert sides["stored"] / sides["result"] == pytest.approx((65536 / 2) ** 0.25, rel=0.01)


def test_a_long_program_gets_a_short_report():
    square = "tensor<256x256xf32>"
    rows = "tensor<256xi64>"
    layers = "\n".join(
        f"%p{n} = unmat.gather %x{n}, %rows axis 0 : ({square}, {rows}) -> {square}\n"
        f"%x{n + 1} = math.tanh %p{n} : {square}"
        for n in range(100)
    )
    program = write_main(
        f"%x0: {square}, %rows: {rows}", square, f"{layers}\nreturn %x100 : {square}"
    )
    assert float(draw(program).get("height")) < 3000
    assert re.search(r"and \d+ more", succeed("unmat-compile", program, "--emit=plan"))


@pytest.mark.parametrize("output", FORMATS)
def test_empty_inputs(output):
    printed = succeed("unmat-compile", EXP_MATMUL, f"--emit={output}", "--shapes=0x5,5x0,0x2")
    assert "%s" in printed and not re.search(r"\b(nan|inf)\b", printed, re.IGNORECASE)


def test_a_planned_program_is_refused():
    program = write_program(succeed("unmat-opt", EXP_MATMUL, "--unmat-stream"))
    assert "already planned" in fail("unmat-compile", program, "--emit=plan")


def test_a_step_is_not_taken_for_its_value():
    square = "tensor<1024x1024xf32>"
    program = write_main(
        f"%a: {square}, %b: {square}, %c: {square}",
        "tensor<f32>",
        f"""%p = unmat.einsum "ij,jk,kl->il" %a, %b, %c : ({square}, {square}, {square}) -> {square}
        %t = math.tanh %p : {square}
        %r = unmat.reduce sum %t axes [0, 1] : ({square}) -> tensor<f32>
        return %r : tensor<f32>""",
    )
    plan = explain(program)
    # One product of two operands is a step, as large as %p.
    assert find(plan, "%p")["times"] == 1
    assert plan["after"]["operations"] == 2 * 2 * 1024**3 + 2 * 1024**2
