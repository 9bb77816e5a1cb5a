"""`kernels` and the main command on projects with GPU kernels, and every output that they write."""

import csv
import json
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.support import browser, hip
from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.hip import holding, needs_hip
from tests.support.program import ROOT, perf_compare

pytestmark = needs_hip
COMPILE = f'{shlex.join([hip.CLANG, *hip.bare_flags()])} -g1 "$@" ops.hip -o "$0/ops.co"'
BUILD = f"[target]\nbuild = {json.dumps(['sh', '-c', COMPILE, '{build}'])}\n"
WITH_A_TEST = BUILD + '[tests.work]\ncommand = ["true"]\n'
TEMPLATE = "template <int N> " + holding("gather", "(N + EXTRA)").lstrip()
TEMPLATE += "".join(f"template __global__ void gather<{count}>(volatile float*);\n" for count in range(1, 6))


def source(extra):
    return f"{hip.PRELUDE}#ifndef EXTRA\n#define EXTRA {extra}\n#endif\n{TEMPLATE}{holding('steady', 4)}"


def kernels(repo, *flags):
    return perf_compare("kernels", *repo.flags(), *flags, cwd=repo.path, outdir=repo.outdir)


def statuses(outcome, variant="feature"):
    return [entry["status"] for entry in outcome.report["kernels"] if entry["variant"] == variant]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Two ready files, in which all five instances of a template start to spill."""
    folder = tmp_path_factory.mktemp("compared")
    for name, extra in (("old", 10), ("new", 150)):
        hip.bundle(folder / name / "ops.co", source(extra).removeprefix(hip.PRELUDE), "-g1")
    arguments = ["kernels", "old/ops.co", "new/ops.co", "--outdir", "out", "--fail-on", "kernels"]
    return perf_compare(*arguments, cwd=folder, outdir=folder / "out")


def test_the_terminal_groups_the_instances_of_a_template(compared):
    assert compared.status == 1
    printed = " ".join(compared.stdout.split())
    assert printed.startswith("new: GPU kernels: 5 worse, 1 same The gate trips")
    assert printed.count("occupancy 8 → 4 waves per SIMD, limited by VGPRs") == 3
    assert "2 more instances of gather are worse too, on gfx90a." in printed
    assert "new/ops.hip:11, in ops.co. With 32 fewer VGPRs, 5 waves would fit." in printed
    assert not {"slower", "faster"}.intersection(printed.split())


def test_compare_says_that_a_folder_of_kernels_has_no_measurements(compared):
    folder = compared.outdir.parent
    refused = perf_compare("compare", "--baseline", "out#old", "--variants", "new:out", cwd=folder)
    refused.assert_refused("was made by 'perf-compare kernels'", "perf-compare kernels OLD NEW")


def test_the_files(compared):
    entry = compared.report["kernels"][0]
    assert (entry["variant"], entry["name"], entry["arch"]) == ("new", "void gather<5>(float volatile*)", "gfx90a")
    assert (entry["symbol"], entry["file"], entry["status"]) == ("_Z6gatherILi5EEvPVf", "ops.co", "worse")
    assert (entry["baseline"]["vgpr_spills"], entry["value"]["occupancy"], len(compared.report["kernels"])) == (0, 4, 5)
    with (compared.outdir / "kernels.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert [row["variant"] for row in rows] == ["baseline"] * 6 + ["new"] * 6
    [row] = (row for row in rows[6:] if row["name"] == entry["name"])
    assert {name: int(row[name]) for name in entry["value"]} == entry["value"]
    assert "| `gather<5>`<br>new/ops.hip:11 | gfx90a | 🔴 worse |" in (compared.outdir / "summary.md").read_text()
    assert ElementTree.parse(compared.outdir / "junit.xml").getroot().get("failures") == "5"
    colours = {colour for _, colour in Image.open(compared.outdir / "kernels.png").convert("RGB").getcolors(1 << 20)}
    assert (0xB2, 0x18, 0x2B) in colours


def test_the_page(compared, visit):  # noqa: F811
    page = visit(compared.outdir / "report.html")
    page.get_by_role("link", name="gather<5>").click()
    browser.settled(page)
    assert [row[2] for row in browser.rows(page, "GPU kernels")] == ["worse"] * 5
    assert ["Loads", "15", "155", "+140"] in browser.rows(page, "Instruction mix")
    assert any("buffer_store_dword" in line for line in page.locator(".diff .added").all_inner_texts())
    browser.show(page, "#compiled?show=all&kernels.sort=vgprs")
    assert browser.rows(page, "GPU kernels")[0][0].startswith("steady")
    browser.show(page, "#compiled?show=all&by=template")
    assert [row[:3] for row in browser.rows(page, "Kernel templates")] == [["gather", "5", "5"], ["steady", "1", "0"]]
    page.get_by_role("link", name="steady").click()
    assert len(browser.rows(browser.settled(page), "GPU kernels")) == 1
    assert not browser.overflows(visit(compared.outdir / "report.html", "#compiled", viewport=browser.PHONE))


def test_report_redraws_from_the_output_folder_alone(compared, tmp_path):
    shutil.copytree(compared.outdir / "runs", tmp_path / "out" / "runs")
    again = perf_compare(
        "report", "out", "--formats", "json,csv", "--fail-on", "kernels", cwd=tmp_path, outdir=tmp_path / "out"
    )
    assert (again.status, again.report) == (1, compared.report)
    next((tmp_path / "out" / "runs" / "blobs").iterdir()).write_bytes(b"damaged")
    perf_compare("report", "out", "--fail-on", "kernels", cwd=tmp_path).assert_refused("cannot be checked")


def test_kernels_that_an_earlier_release_stored_still_open(tmp_path):
    arguments = ["report", ROOT / "tests/stored/kernels-1", "--outdir", "out", "--formats", "json,html"]
    done = perf_compare(*arguments, cwd=tmp_path, outdir=tmp_path / "out")
    [entry] = done.report["kernels"]
    assert (entry["status"], entry["value"]["occupancy"], entry["source"]) == ("worse", 5, "new/ops.hip:9")


def test_one_file_is_listed_and_a_name_stays_text(tmp_path, visit):  # noqa: F811
    hip.bundle(tmp_path / "=<b>.co", holding("light", 4) + holding("heavy", 150))
    done = perf_compare("kernels", "=<b>.co", "--formats", "csv,html", cwd=tmp_path)
    assert done.stdout.startswith("=<b>.co: 2 GPU kernels for gfx90a; 1 spills registers")
    assert done.stdout.index("heavy") < done.stdout.index("light")
    assert (tmp_path / "plots-kernels/kernels.csv").read_text().splitlines()[1].startswith("'=<b>.co,")
    assert browser.rows(visit(tmp_path / "plots-kernels/report.html"), "GPU kernels")[0][0] == "heavy\n=<b>.co"


def test_a_project_needs_no_tests_and_variants_compare_flags(repo):
    repo.branch_from({"perf-compare.toml": BUILD + '[gate]\nfail_on = ["missing"]', "ops.hip": source(10)}, {"a": ""})
    done = kernels(repo, "--formats", "json", "--variant-args", "wide::-DEXTRA=150")
    assert (done.status, statuses(done), statuses(done, "wide")) == (0, [], ["worse"] * 5)
    assert done.report["answer"] == "wide: GPU kernels: 5 worse, 1 same. feature: GPU kernels: no change in 6"
    assert done.report["kernels"][0]["source"] == "ops.hip:11"
    repo.quick().assert_refused("has no tests", "perf-compare kernels")


def test_the_main_command_compares_kernels_unasked_and_gates_only_if_told(repo):
    repo.branch_from({"perf-compare.toml": WITH_A_TEST, "ops.hip": source(10)}, {"ops.hip": source(150)})
    done = repo.quick("--formats", "json,junit")
    assert (done.status, statuses(done)) == (0, ["worse"] * 5)
    assert done.report["answer"].endswith("GPU kernels: 5 worse, 1 same")
    assert ElementTree.parse(repo.outdir / "junit.xml").getroot().get("failures") == "0"
    shutil.rmtree(repo.workdir / "builds")
    for reuse in ("--skip-baseline", "--skip-branch"):
        done = repo.quick(reuse, "--fail-on", "kernels")
        assert (done.status, done.report["tripped"], statuses(done)) == (1, ["kernels"], ["worse"] * 5), done.stderr


def test_a_gate_on_kernels_never_passes_for_want_of_kernels(repo):
    repo.branch_from({"perf-compare.toml": '[tests.work]\ncommand = ["true"]\n'}, {"a": ""})
    repo.quick("--fail-on", "kernels").assert_refused("could never trip")
    kernels(repo).assert_refused("has an AMD GPU kernel", "Nothing was built")
    done = repo.quick("--formats", "json,csv")
    assert (done.report["kernels"], (repo.outdir / "kernels.csv").exists()) == ([], False)
    perf_compare("history", "--fail-on", "kernels", cwd=repo.path).assert_refused("takes only --fail-on worse")


def test_a_damaged_binary_costs_the_main_command_no_verdict_on_time(repo):
    cut = WITH_A_TEST.replace('ops.co\\"', 'ops.co\\"; [ ! -e cut ] || truncate -s 5000 $0/ops.co')
    repo.branch_from({"perf-compare.toml": cut, "ops.hip": source(10)}, {"cut": ""})
    done = repo.quick()
    assert (done.status, done.report["kernels"], done.cell()["runs"]) == (0, [], 1)
    assert "ops.co is cut off" in done.warnings and "GPU kernels not compared" in done.report["answer"]
    repo.quick("--fail-on", "kernels").assert_refused("ops.co is cut off")


def test_a_program_that_a_build_script_no_longer_makes_is_not_compared(repo):
    def makefile(name):
        return f"$(OUT)/{name}.co: ops.hip\n\t{shlex.join([hip.CLANG, *hip.bare_flags()])} ops.hip -o $@\n"

    config = '[target]\nbuild = ["make", "OUT={build}"]\nincremental = true\n'
    repo.branch_from({"perf-compare.toml": config, "Makefile": makefile("ops"), "ops.hip": source(10)}, {"a": ""})
    assert statuses(kernels(repo, "--formats", "json")) == []
    repo.commit({"Makefile": makefile("renamed"), "ops.hip": source(150)})
    assert statuses(kernels(repo, "--formats", "json")) == ["worse"] * 5


REAL = "#include <hip/hip_runtime.h>\n" + holding("work", "COUNT").replace("THREADS", "__launch_bounds__")
REAL = REAL.replace("THREAD", "threadIdx.x") + "int main() { work<<<1, 64>>>(nullptr); }\n"
PROJECTS = {
    "loose files": {},
    "kernels in a header": {"src/main.cpp": '#include "app.hpp"\n'},
    "make": {"Makefile": "app: src/app.cpp\n\thipcc -O3 $< -o $@\n", ".gitignore": "/app\n"},
    "cmake": {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(app CXX)\nadd_executable(app src/app.cpp)"
    },
}


@pytest.mark.parametrize("kind", PROJECTS)
def test_a_planted_spill_is_reported_from_init_and_one_command(repo, kind):
    old = new = "src/app.hpp" if kind == "kernels in a header" else "src/app.cpp"
    repo.branch_from({**PROJECTS[kind], old: REAL.replace("COUNT", "20")})
    assert perf_compare("init", cwd=repo.path).stdout.endswith("Next: perf-compare kernels\n")
    if kind == "loose files":
        new = "src/moved here/app.cpp"
    repo.commit({old: None, new: REAL.replace("COUNT", "200")})
    done = kernels(repo, "--formats", "json", "--fail-on", "kernels")
    [entry] = done.report["kernels"]
    assert (done.status, entry["status"], entry["arch"], entry["source"]) == (1, "worse", "gfx90a", f"{new}:3")
    assert entry["value"]["vgpr_spills"] > 50
