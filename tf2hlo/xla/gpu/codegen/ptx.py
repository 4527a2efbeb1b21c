"""From kernels in LLVM IR to PTX."""

import functools
import itertools

import llvmlite.binding as llvm

from tf2hlo.xla.gpu.codegen.threads import MMA_TYPES

# Oldest first. The driver compiles PTX for any later GPU too.
ARCHITECTURES = ("sm_75", "sm_80", "sm_90")
_PTX_VERSION = "+ptx81"  # CUDA 12.1, the first to take more than 4 KB of parameters.
_TRIPLE = "nvptx64-nvidia-cuda"
_ALL_LANES = "0xffffffff"
_SHARED_PLACE = (
    "%in = addrspacecast ptr %shared to ptr addrspace(3)",
    "%place = ptrtoint ptr addrspace(3) %in to i32",
)


def _define(name: str, result: str, parameters: str, *lines: str) -> str:
    body = "\n".join([*lines, "ret void" if result == "void" else f"ret {result} %r"])
    return (
        f"define internal {result} @gpu.{name}({parameters}) alwaysinline convergent {{\n{body}\n}}"
    )


def _statement(code: str, constraints: str = "", arguments: str = "") -> str:
    """Nothing that touches memory moves across it, and LLVM may not copy it into two branches."""
    return f'call void asm sideeffect "{code}", "{constraints}~{{memory}}"({arguments}) convergent'


def _copy(size: int, is_asynchronous: bool) -> str:
    if is_asynchronous:
        code = f"cp.async.{'cg' if size == 16 else 'ca'}.shared.global [$0], [$1], {size}, $2;"
        lines = [
            *_SHARED_PLACE,
            f"%size = select i1 %wanted, i32 {size}, i32 0",
            _statement(code, "r,l,r,", "i32 %place, ptr %from, i32 %size"),
        ]
    else:
        words = f"<{size // 4} x i32>"
        lines = [
            f"store {words} zeroinitializer, ptr %shared, align {size}",
            "br i1 %wanted, label %copy, label %end\ncopy:",
            f"%words = load {words}, ptr %from, align {size}",
            f"store {words} %words, ptr %shared, align {size}",
            "br label %end\nend:",
        ]
    return _define(f"copy{size}", "void", "ptr %shared, ptr %from, i1 %wanted", *lines)


def _as_vector(scalar: str) -> list[str]:
    """Makes `%r` of the four results in `%d`."""
    lines, fields = [], ", ".join([scalar] * 4)
    for i, (old, new) in enumerate(itertools.pairwise(("poison", "%r1", "%r2", "%r3", "%r"))):
        lines += [f"%d{i} = extractvalue {{{fields}}} %d, {i}"]
        lines += [f"{new} = insertelement <4 x {scalar}> {old}, {scalar} %d{i}, i32 {i}"]
    return lines


def _mma(kind: str, architecture: str) -> str:
    def step(depth: int, factors: str) -> str:
        shape = f"m16n8k{depth}.row.col.f32.{kind}.{kind}.f32"
        return f"mma.sync.aligned.{shape} {{$0,$1,$2,$3}}, {factors}, {{$0,$1,$2,$3}};"

    code = step(8 if kind == "tf32" else 16, "{$4,$5,$6,$7}, {$8,$9}")
    if architecture < "sm_80":
        code = step(8, "{$4,$5}, {$8}") + step(8, "{$6,$7}, {$9}")
    words, sums = ", ".join(f"i32 %w{i}" for i in range(6)), "{float, float, float, float}"
    taken = ", ".join([words, *(f"float %c{i}" for i in range(4))])
    lines = [f"%c{i} = extractelement <4 x float> %c, i32 {i}" for i in range(4)]
    lines += [f'%d = call {sums} asm "{code}", "=f,=f,=f,=f,r,r,r,r,r,r,0,1,2,3"({taken}) #1']
    parameters = f"{words}, <4 x float> %c"
    return _define(f"mma.{kind}", "<4 x float>", parameters, *lines, *_as_vector("float"))


def _matrices(suffix: str) -> str:
    code = f"ldmatrix.sync.aligned.m8n8.x4{suffix}.shared.b16 {{$0,$1,$2,$3}}, [$4];"
    call = f'asm sideeffect "{code}", "=r,=r,=r,=r,r,~{{memory}}"(i32 %place) convergent'
    lines = [*_SHARED_PLACE, f"%d = call {{i32, i32, i32, i32}} {call}", *_as_vector("i32")]
    return _define(f"matrices{suffix}", "<4 x i32>", "ptr %shared", *lines)


@functools.cache
def _primitives(architecture: str) -> str:
    """The functions that `threads.py` calls."""
    has_async_copies, overlaps = architecture >= "sm_80", architecture >= "sm_90"

    def statement(name: str, code: str, exists: bool = True) -> str:
        return _define(name, "void", "", *[_statement(code)] * exists)

    def register(name: str, special: str) -> str:
        read = f"i32 @llvm.nvvm.read.ptx.sreg.{special}.x()"
        return f"declare {read}\n" + _define(name, "i32", "", f"%r = call {read}")

    def in_warp(name: str, parameters: str, code: str, constraints: str) -> str:
        call = f'call i32 asm sideeffect "{code}, {_ALL_LANES};", "{constraints}"({parameters})'
        return _define(name, "i32", parameters, f"%r = {call} #1")

    rounding = 'call i32 asm "cvt.rna.tf32.f32 $0, $1;", "=r,f"(float %x) nounwind memory(none)'
    power = 'call float asm "ex2.approx.ftz.f32 $0, $1;", "=f,f"(float %x) nounwind memory(none)'
    quotient = 'call float asm "div.full.f32 $0, $1, $2;", "=f,f,f"(float %x, float %y)'
    vote = 'call i1 asm sideeffect "bar.red.or.pred $0, 0, $1;", "=b,b,~{memory}"(i1 %x) convergent'
    parts = [
        "attributes #1 = { convergent nounwind memory(none) }",
        "@memory = external addrspace(3) global [0 x i8], align 16",
        _define("shared", "ptr", "", "%r = addrspacecast ptr addrspace(3) @memory to ptr"),
        register("thread", "tid"),
        register("block", "ctaid"),
        # The next kernel may start at once, and waits here until this one has finished.
        statement("start", "griddepcontrol.launch_dependents; griddepcontrol.wait;", overlaps),
        statement("barrier", "bar.sync 0;"),
        _define("any", "i32", "i1 %x", f"%any = {vote}", "%r = zext i1 %any to i32"),
        statement("fence", "membar.sys;"),
        in_warp("shuffle", "i32 %x, i32 %lane", "shfl.sync.idx.b32 $0, $1, $2, 31", "=r,r,r"),
        in_warp("ballot", "i1 %holds", "vote.sync.ballot.b32 $0, $1", "=r,b"),
        *(_copy(size, has_async_copies) for size in (4, 8, 16)),
        statement("commit", "cp.async.commit_group;", has_async_copies),
        *(statement(f"await{n}", f"cp.async.wait_group {n};", has_async_copies) for n in range(4)),
        _define("tf32", "i32", "float %x", f"%r = {rounding}"),
        _define("exp2", "float", "float %x", f"%r = {power}"),
        _define("divide", "float", "float %x, float %y", f"%r = {quotient} nounwind memory(none)"),
        _define(
            "bfloats",
            "<2 x i16>",
            "<2 x float> %x",
            "%narrow = fptrunc <2 x float> %x to <2 x bfloat>",
            "%r = bitcast <2 x bfloat> %narrow to <2 x i16>",
        ),
        *map(_matrices, ("", ".trans")),
        *(_mma(kind, architecture) for kind in MMA_TYPES.values()),
    ]
    return "\n\n".join(parts)


@functools.cache
def _machine(architecture: str) -> llvm.TargetMachine:
    if architecture not in ARCHITECTURES:
        raise ValueError(f"there is no GPU architecture {architecture!r}; try {ARCHITECTURES}")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(architecture, _PTX_VERSION, 2)


def compile_ptx(kernels: str, architecture: str) -> str:
    machine, text = _machine(architecture), kernels + _primitives(architecture)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
        options = llvm.PipelineTuningOptions(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
        ptx: str = machine.emit_assembly(module)
    return ptx
