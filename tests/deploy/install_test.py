"""cmake --install, and find_package(detent)."""

from support import BUILD, FolderTest, run


class InstallTest(FolderTest):
    def test_an_installed_node_fires_on_a_worker_built_with_the_installed_library(self) -> None:
        run("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        # Nothing may depend on where it was installed.
        prefix = (self.folder / "first").rename(self.folder / "moved")
        self.assertEqual([path.name for path in (prefix / "include").iterdir()], ["detent"])
        self.assertIn("detent", (prefix / "share/bash-completion/completions/detent").read_text())

        worker = self.build_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
        self.assertIn("Hello from greeting", self.fire_a_job(prefix / "bin", worker))
