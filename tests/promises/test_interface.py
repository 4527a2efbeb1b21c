"""Programs and scripts that were written against the public interface keep working.

Add to these tables freely. Changing or removing a row breaks a promise.
"""

import argparse
import inspect
import operator
import re
from pathlib import Path

import pytest

import tf2hlo
from tf2hlo.cli.parser import build_parser
from tf2hlo.jit.function import CompiledFunction
from tf2hlo.jit.loaded import LoadedModel
from tf2hlo.jit.runtime.code_cache import CacheInfo

NAMES = {
    "tf2hlo": """ModelError XlaOpKernelContext jit_compile jit_compile_model load op_library_path
        register_kernel replace_xla supported_ops xla""",
    "xla": """BuildError ErrorCode Executable ExecutionError HloError HloModule OptionalLiteral
        ParseError Shape ValueInference ValueInferenceMode XlaBuilder XlaComputation XlaOp compile
        parse_hlo verify""",
}
ROOTS = argparse.Namespace(
    tf2hlo=tf2hlo,
    xla=tf2hlo.xla,
    ctx=tf2hlo.XlaOpKernelContext,
    compiled=CompiledFunction,
    loaded=LoadedModel,
    info=CacheInfo(),
)
SIGNATURES = {
    "tf2hlo.jit_compile": """function=None, /, *, backend='auto', input_signature=None,
        reduce_retracing=False, freeze=False, fallback=False, precision='default'""",
    "tf2hlo.jit_compile_model": "model, **options",
    "tf2hlo.load": """path, inputs=None, outputs=None, signature=None, config=None, *,
        backend='auto', freeze=True, fallback=False, precision='default'""",
    "tf2hlo.op_library_path": "",
    "tf2hlo.register_kernel": "*op_types",
    "tf2hlo.replace_xla": "**options",
    "tf2hlo.supported_ops": "",
    **{
        f"{function}.{method}": "self, /, *args, **kwargs"
        for function in ("compiled", "loaded")
        for method in ("__call__", "lower", "explain", "profile")
    },
    "compiled.get_concrete_function": "self, /, *args, **kwargs",
    "compiled.cache_info": "self",
    "loaded.cache_info": "self",
    "ctx.attr": "self, name",
    "ctx.input": "self, key",
    "ctx.set_output": "self, key, value",
    "xla.compile": "program, backend='auto'",
    "xla.parse_hlo": "text",
    "xla.verify": "module",
    "xla.HloModule.to_dot": "self",
    "xla.HloModule.to_proto": "self",
    "xla.HloModule.to_text": "self",
    "xla.OptionalLiteral.get_value": "self",
    "xla.Shape.parse": "text",
    "xla.ValueInference": "builder",
    "xla.ValueInference.analyze_constant": "self, op, mode",
    "xla.ValueInference.analyze_is_dynamic": "self, op",
    "xla.XlaBuilder": "name",
    "xla.XlaBuilder.build": "self, root",
    "xla.XlaBuilder.constant": "self, value",
    "xla.XlaBuilder.get_dimension_size": "self, operand, dimension",
    "xla.XlaBuilder.parameter": "self, number, shape",
}
MEMBERS = {
    "ctx": """assign_variable axis call constant_float constant_input constant_int constant_ints
        constant_list constant_shape expect expression expressions fail has_attr inputs node_state
        output_dtype read_variable require_allocatable resolve_input_dynamism set_node_state
        set_outputs shape_input size sizes try_constant""",
    "info": "compilations disk_hits hits",
    "xla.ValueInferenceMode": "LOWER_BOUND UPPER_BOUND VALUE",
    "xla.XlaBuilder": """abs add broadcast_together call check computation conditional define_size
        div mul neg reduce reduce_with require require_equal scatter sort sub while_""",
}

MODEL = "m --input a --input b=f32[?] --output y --output z --signature k --config c --json"
MODEL += " --traceback --precision high --custom-objects layers"
DATA = "--data a.npy --data b=b.npy --seed 1 --size 2"
FORMS = "hlo", "hlo-proto", "dot", "llvm", "ptx", "so", "tf-op"
COMMANDS = [
    f"convert {MODEL} --emit so -o out --name n --threads 2 --cpu avx2 --gpu-arch sm_90",
    *(f"convert m --emit {x} -o -" for x in FORMS),
    f"run {MODEL} {DATA} -o out --snapshot s --repeat 3 --profile",
    *(f"run m --backend {x}" for x in ["auto", "cpu", "gpu", "gpu-emulator", "interpreter"]),
    f"check {MODEL} {DATA} --backend cpu --rtol 1e-3 --atol 0",
    f"inspect {MODEL}",
    "ops conv --json",
]
MANUAL = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))


def find(path):
    return operator.attrgetter(path)(ROOTS)


@pytest.mark.parametrize("module", NAMES)
def test_the_public_names_are_these_and_the_manual_has_each(module):
    assert sorted(find(module).__all__) == NAMES[module].split()
    assert all(find(f"{module}.{name}") for name in NAMES[module].split())
    assert not [name for name in NAMES[module].split() if not re.search(rf"\b{name}\b", MANUAL)]


@pytest.mark.parametrize("path", SIGNATURES)
def test_a_signature_only_gains_optional_parameters(path):
    promised = inspect.signature(eval(f"lambda {' '.join(SIGNATURES[path].split())}: 0")).parameters
    actual = dict(inspect.signature(find(path)).parameters)
    in_order = [name for name, x in promised.items() if x.kind < x.KEYWORD_ONLY]
    assert list(actual)[: len(in_order)] == in_order
    for name, want in promised.items():
        got = actual.pop(name)
        assert got.kind == want.kind and want.default in (want.empty, got.default), name
    variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    assert not [x for x in actual.values() if x.default is x.empty and x.kind not in variadic]


@pytest.mark.parametrize("path", MEMBERS)
def test_members(path):
    assert set(MEMBERS[path].split()) <= set(dir(find(path)))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_line_still_parses(command):
    assert build_parser().parse_args(command.split()).command == command.split()[0]


@pytest.mark.parametrize("command", ["convert", "run", "check", "inspect", "ops"])
def test_every_flag_is_promised_and_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    flags = set(re.findall(r"^  (--?[\w-]+)", capsys.readouterr().out, re.M)) - {"-h"}
    used = {x for line in COMMANDS if line.startswith(command) for x in line.split()}
    assert flags and flags - {"--traceback"} <= used
    assert not [flag for flag in flags if f"`{flag}" not in MANUAL]
