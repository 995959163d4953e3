"""Generates detent.v1 from the .proto files while the package is built."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


def protoc() -> list[str]:
    """Debian's grpcio-tools predates `optional` fields, so there the system's protoc serves."""
    for tools in metadata.distributions(name="grpcio-tools"):
        if [int(part) for part in tools.version.split(".")[:2]] >= [1, 49]:
            return [sys.executable, "-m", "grpc_tools.protoc"]
    return ["protoc"]


class BuildWithMessages(build_py):
    def run(self) -> None:
        super().run()
        root = Path("src" if self.editable_mode else self.build_lib)
        protos = sorted(Path("proto/detent/v1").glob("*.proto"))
        outputs = [f"--python_out={root}", f"--pyi_out={root}"]
        subprocess.run([*protoc(), "-Iproto", *outputs, *protos], check=True)
        imports = [f"from detent.v1.{proto.stem}_pb2 import *\n" for proto in protos]
        (root / "detent/v1/__init__.py").write_text("".join(imports))


setup(cmdclass={"build_py": BuildWithMessages})
