import shutil
from pathlib import Path

from timberguard.engine import jit


def test_an_edit_of_a_file_below_a_kernel_changes_its_cache_name(tmp_path, monkeypatch):
    engine = shutil.copytree(
        Path(jit.__file__).parent, tmp_path / "engine", ignore=shutil.ignore_patterns("__py*")
    )
    monkeypatch.setattr(jit, "__file__", str(engine / "jit.py"))
    before = jit._digest(engine / "descent.py")
    with (engine / "keys.py").open("a") as file:
        file.write("# an edit\n")
    jit._digest.cache_clear()
    assert jit._digest(engine / "descent.py") != before
