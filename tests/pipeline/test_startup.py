import subprocess
import sys

SCAN = """
import sys
from sourcesieve.cli.main import main

sys.argv[1:] = "scan in.csv --source who --value what --format csv".split()
try:
    main()
finally:
    print(*sorted({"numpy.f2py.rules", "numpy.testing.overrides", "pandas"} & set(sys.modules)))
"""
USE = """
from sourcesieve.pipeline.startup import tune_process

tune_process()
import httplib2, numpy

numpy.testing.assert_equal(httplib2.Http(timeout=3).timeout, 3)
print("used")
"""


def last_line(program, folder):
    output = subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)
    return output.splitlines()[-1]


def test_a_local_scan_loads_none_of_the_slow_modules_that_it_does_not_use(tmp_path):
    (tmp_path / "in.csv").write_text("who,what\na,1\n")
    assert last_line(SCAN, tmp_path) == ""


def test_a_module_that_was_put_off_works_at_its_first_use(tmp_path):
    assert last_line(USE, tmp_path) == "used"
