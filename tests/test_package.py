import re
import zipfile

from tests.support import REPOSITORY, TINY_DEMO, run_python


def test_the_wheel_runs_the_demo_outside_the_checkout_and_quietly(tmp_path):
    run_python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = (
        "import os, sys; from liveness_jax import config, main; "
        "assert str(config.shipped_configs()['demo']).startswith(os.getcwd()); sys.exit(main.main())"
    )
    result = run_python("-c", script, *TINY_DEMO, "--config.max_steps=2", cwd=tmp_path)
    assert (tmp_path / "runs/demo/report.html").is_file()
    assert not re.search(r"Warning|WARNING|absl|oneDNN|Traceback", result.stderr)


def test_the_loop_and_the_benchmark_run_without_tensorflow():
    script = (
        "import sys; import liveness_jax.training.loop; from benchmarks import cases, steps; "
        "steps.build_step(cases.Case('nuaa_patchnets_train'))(); print('tensorflow' in sys.modules)"
    )
    assert run_python("-c", script).stdout.strip() == "False"


def test_pins_name_no_url():
    assert "://" not in (REPOSITORY / "requirements.txt").read_text()
