"""What NVIDIA's assembler makes of the kernels."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[4]
ARCHITECTURES = ["sm_80", "sm_90"]


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def bench_program(name, element="f32"):
    return (ROOT / f"tools/bench/programs/{name}.mlir").read_text().replace("f32", element)


class Assembly:
    def __init__(self, program, arch, *flags):
        flags = ["--target=cuda", f"--arch={arch}", "--emit=ptx", *flags]
        ptx = run("unmat-compile", "-", *flags, text=program).stdout
        self._folder = tempfile.TemporaryDirectory()
        source, self._cubin = (f"{self._folder.name}/kernels.{end}" for end in ("ptx", "cubin"))
        Path(source).write_text(ptx)
        self.log = run("ptxas", "-v", f"-arch={arch}", source, "-o", self._cubin).stderr
        self.registers = [int(n) for n in re.findall(r"Used (\d+) registers", self.log)]
        assert len(self.registers) == ptx.count(".entry") > 0, self.log

    def local_bytes(self):
        """Of stack frames and spills, over all kernels."""
        counts = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", self.log)
        assert len(counts) >= 3 * len(self.registers), self.log
        return sum(map(int, counts))

    def inner_loops(self):
        """The opcodes of each loop that holds no other."""
        opcodes, labels, last_loop = [], {}, -1
        for line in run("nvdisasm", "-c", self._cubin).stdout.splitlines():
            if label := re.match(r"(\.L\w+):", line):
                labels[label[1]] = len(opcodes)
            elif op := re.search(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)", line):
                opcodes.append(op[1])
                target = re.search(r"BRA.*`\((\.L\w+)\)", line)
                if target and target[1] in labels:
                    if labels[target[1]] > last_loop:
                        yield Counter(opcodes[labels[target[1]] :])
                    last_loop = len(opcodes) - 1


def count(loop, prefix):
    return sum(n for opcode, n in loop.items() if opcode.startswith(prefix))


def busiest(assembly, prefix):
    """The inner loop with the most instructions that start with `prefix`.

    Of equals it is the shortest: ptxas also unrolls the loop over the steps that are left over.
    """
    return max(assembly.inner_loops(), key=lambda loop: (count(loop, prefix), -loop.total()))


def main():
    """Prints the table of registers in docs/backends.md."""
    import workloads

    for name, element in workloads.CASES:
        texts = list(workloads.programs(name, element))
        cells = []
        for arch in ARCHITECTURES:
            parts = [Assembly(text, arch) for text in texts]
            registers = [n for part in parts for n in part.registers]
            cells += [len(registers), max(registers), sum(part.local_bytes() for part in parts)]
        print(f"| `{name}` | {element} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
