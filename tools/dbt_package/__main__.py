from tools.dbt_package import FOLDER, files

written = files()
for path in FOLDER.glob("*.sql"):
    path.unlink()
for name, text in written.items():
    (FOLDER / name).write_text(text, encoding="utf-8")
