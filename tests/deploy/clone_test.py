"""What is committed, fetched from a git URL."""

import shutil

from support import BUILD, SOURCE, FolderTest, run

# Every library of the server, the command line and the tests is found through one of these.
NOT_FOR_THE_CLIENT = ["CLI11", "GTest", "PostgreSQL", "fmt", "httplib", "spdlog", "yaml-cpp"]


class CloneTest(FolderTest):
    def test_a_node_installed_from_a_clone_needs_nothing_of_the_clone(self) -> None:
        clone, prefix = self.folder / "clone", self.folder / "prefix"
        run("git", "clone", SOURCE.as_uri(), clone)
        self.build(clone, clone / "build", "-DDETENT_BUILD_TESTS=OFF")
        run("cmake", "--install", clone / "build", "--prefix", prefix)
        shutil.rmtree(clone)
        self.assertIn("is listening on", self.fire_a_job(prefix / "bin"))

    def test_fetch_content_builds_a_worker_without_the_servers_libraries(self) -> None:
        worker = self.build_consumer(
            f"-DDETENT_GIT_URL={SOURCE.as_uri()}",
            f"-DDETENT_GIT_TAG={run('git', '-C', SOURCE, 'rev-parse', 'HEAD').strip()}",
            *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in NOT_FOR_THE_CLIENT),
        )
        self.assertNotIn("pqxx", (worker.parent / "CMakeCache.txt").read_text())
        self.assertIn("Hello from greeting", self.fire_a_job(BUILD / "bin", worker))
