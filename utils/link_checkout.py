# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Makes the checkout's `tazza` an installed package of this Python. `./dev` calls this.

An editable install would too, but it would build the compiler a second time. The metadata is the
wheel's, and PyTorch finds its back end there.
"""

import shutil
import sysconfig
import tempfile
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel


def main() -> None:
    site = Path(sysconfig.get_path("purelib"))
    link = site / "tazza.pth"
    with tempfile.TemporaryDirectory(dir=site) as folder:
        draft = Path(folder, prepare_metadata_for_build_wheel(folder))
        for old in site.glob("tazza-*.dist-info"):
            shutil.rmtree(old)
        metadata = draft.rename(site / draft.name)

    # `pip uninstall` removes what this lists.
    record = metadata / "RECORD"
    files = {link, record, *filter(Path.is_file, metadata.rglob("*"))}
    record.write_text("".join(f"{path.relative_to(site)},,\n" for path in sorted(files)))
    link.write_text(f"{Path('python_bindings').resolve()}\n")


if __name__ == "__main__":
    main()
