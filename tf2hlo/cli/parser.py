"""The command line's grammar and help."""

import argparse
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tf2hlo import __version__
from tf2hlo.cli.console import printable
from tf2hlo.xla.backends import BACKENDS
from tf2hlo.xla.cpu.machine.target import TARGETS
from tf2hlo.xla.gpu.codegen.ptx import ARCHITECTURES
from tf2hlo.xla.ir.computation import PRECISIONS

FORMS = ("hlo", "hlo-proto", "dot", "llvm", "ptx", "so", "tf-op")
_ABOUT = """Compiles TensorFlow models through HLO to native code.

MODEL is a GraphDef (.pb, .pbtxt), a SavedModel, a checkpoint of TF 1, a Keras model (.keras,
.h5 or a folder), StableHLO as text or bytecode, HLO text, an HloModuleProto or an HloSnapshot.
The exit status is 0 for success, 1 if `check` finds a mismatch, and 2 for an error."""
_EXAMPLES = {
    "convert": [
        "model.keras --input 'image=f32[1,224,224,3]' --emit so --name net -o libnet.so",
        "saved_model/ --signature serving_default --emit tf-op --name net -o net_op.so",
        "graph.pb --input 'x=f32[<=8,784]' --output logits --emit hlo -o graph.hlo",
    ],
    "run": ["model.keras --data images.npy -o results.npz", "module.hlo --snapshot call.pb"],
    "check": [
        "graph.pb --output logits",
        "saved_model/ --data batch.npz --rtol 1e-4",
        "model.keras --custom-objects my_layers.py",
    ],
    "inspect": ["saved_model/", "graph.pb --input 'x=f32[<=8,784]' --json"],
    "ops": ["conv", "--json"],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tf2hlo: error: {printable(message)} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    firsts = [f"{command} {examples[0]}" for command, examples in _EXAMPLES.items()]
    parser = _Parser("tf2hlo", description=_ABOUT, epilog=_epilog(firsts), **style)
    parser.add_argument("--version", action="version", version=f"tf2hlo {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *groups: Callable[[Any], None]) -> None:
        epilog = _epilog([f"{name} {example}" for example in _EXAMPLES[name]])
        sub = commands.add_parser(name, help=summary, description=summary, epilog=epilog, **style)
        for add_group in groups:
            add_group(sub)
        sub.add_argument("--json", action="store_true", help="print the report as JSON")
        sub.add_argument("--traceback", action="store_true", help="show where an error arose")

    command(
        "convert", "write a model as HLO, a drawing, code, a library or an op", _model, _convert
    )
    command("run", "run a model, and time it", _model, _data, _run)
    command("check", "compare a model's results with TensorFlow's", _model, _data, _check)
    command("inspect", "list a model's inputs, outputs, signatures and unsupported ops", _model)
    command("ops", "list the TensorFlow ops that compile", _ops)
    return parser


def _epilog(examples: list[str]) -> str:
    return "examples:\n" + textwrap.indent("\n".join(examples), "  tf2hlo ")


def _at_least(least: int, kind: type = int) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not (value := kind(text)) >= least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return value

    return number


def _model(parser: Any) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model's file or folder")
    add = parser.add_argument_group(
        "the part of the model, by default the evident one"
    ).add_argument
    add(
        "--input",
        action="append",
        default=[],
        metavar="NAME[=SHAPE]",
        help="a tensor to feed; in SHAPE, such as f32[?,<=8,3], ? and <=8 are run-time sizes",
    )
    add("--output", action="append", default=[], metavar="NAME", help="a tensor to fetch")
    add("--signature", metavar="KEY", help="a SavedModel's signature")
    add("--config", type=Path, metavar="FILE", help="feeds and fetches, as tfcompile's Config")
    parser.add_argument(
        "--custom-objects",
        action="append",
        metavar="MODULE",
        help="a Python module or file to import, which defines a Keras model's own layers",
    )
    about = (
        "of f32 products: default is TF32 on a GPU, highest is exact, high is faster on a CPU too"
    )
    parser.add_argument("--precision", choices=PRECISIONS, help=about)


def _convert(parser: Any) -> None:
    add, levels = parser.add_argument, [target.name for target in TARGETS]
    add("--emit", choices=FORMS, required=True, help="what to write; so also writes a C header")
    add("-o", dest="out", required=True, metavar="OUT", help="the file to write, or - for stdout")
    add("--name", metavar="SYMBOL", help="of the C functions or the op (default: from OUT)")
    add("--cpu", choices=levels, help="the CPU level to compile for (default: this machine's)")
    add("--threads", type=_at_least(1), metavar="N", help="plan a library for N threads")
    add("--gpu-arch", choices=ARCHITECTURES, default="sm_80", help="for ptx (default: sm_80)")


def _data(parser: Any) -> None:
    parser.add_argument("--backend", choices=BACKENDS, default="auto", help="where to run")
    add = parser.add_argument_group("data, by default a snapshot's own or else random").add_argument
    add(
        "--data",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="an .npy file for the named or the next input, or an .npz file with inputs by name",
    )
    add("--seed", type=_at_least(0), default=0, metavar="N", help="of random data (default: 0)")
    add("--size", type=_at_least(0), default=8, metavar="N", help="of a random ? axis (default: 8)")


def _run(parser: Any) -> None:
    add = parser.add_argument
    add("-o", dest="out", metavar="OUT", help="save the results as .npz, or the only one as .npy")
    add("--snapshot", metavar="FILE", help="record the module and the call as an HloSnapshot")
    add("--repeat", type=_at_least(0), metavar="N", help="timed calls (default: up to a second's)")
    add("--profile", action="store_true", help="time each kernel")


def _check(parser: Any) -> None:
    add, amount = parser.add_argument, _at_least(0, float)
    add("--rtol", type=amount, help="the relative tolerance (default: 1e-3 for f32)")
    add("--atol", type=amount, help="the absolute one (default: each element's own)")


def _ops(parser: Any) -> None:
    parser.add_argument("pattern", nargs="?", default="", metavar="TEXT", help="a part of a name")
