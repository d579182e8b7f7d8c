from figures import delay, energy, field, manual, parametric, size
from figures.page import ROOT

INTRODUCTION = """# Figures

`make figures` writes this page and its pictures, in about half an hour on two cores. Figure numbers are
those of Varagnolo (2011). The expected values are closed forms, or come from separate computations with
exact averages. Experiments on a network are the `study-*` files in `scenarios/`."""


def main() -> None:
    entries = [draw() for module in (parametric, size, field, delay) for draw in module.FIGURES]
    (ROOT / "docs" / "figures.md").write_text(
        "\n\n".join([INTRODUCTION, *(e.save() for e in entries)]) + "\n", "utf-8"
    )
    manual.draw_all()
    energy.draw()
    if off := [entry.name for entry in entries if not entry.agrees]:
        raise SystemExit(f"These disagree with their expected values: {', '.join(off)}. See docs/figures.md.")


if __name__ == "__main__":
    main()
