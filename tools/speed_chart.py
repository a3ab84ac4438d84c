#!/usr/bin/env python3
"""Print docs/speed.svg, the README's chart, from the first table of docs/performance.md."""

import math
import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
# Each peer has its own shape too, for readers who cannot tell the colours apart.
PEERS = {
    "NumPy": ("#0072b2", "M-5 0a5 5 0 0 0 10 0a5 5 0 0 0-10 0"),
    "PyTorch": ("#d55e00", "M-4.5-4.5h9v9h-9z"),
    "JAX": ("#009e73", "M0-6l6 11h-12z"),
    "SystemDS": ("#777777", "M0-6l6 6l-6 6l-6-6z"),
}
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
WIDTH, LEFT, RIGHT, TOP, ROW = 720, 150, 700, 76, 20

Ratios = dict[str, float]


def read_ratios() -> dict[str, Ratios]:
    """For each workload, each peer's time over Gram's; the widest lead first."""
    table = re.findall(r"(?:^\|.*\n)+", PAGE.read_text(), re.MULTILINE)[0]
    header, _, *rows = ([cell.strip(" `") for cell in row.split("|")] for row in table.splitlines())
    workloads = {}
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        workloads[cells["Workload"]] = {
            peer: float(cells[peer]) / float(cells["Gram"]) for peer in PEERS if cells[peer]
        }
    return dict(sorted(workloads.items(), key=lambda item: -min(item[1].values())))


def label(x: float, y: float, text: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y + 4}" {style}>{escape(text)}</text>'


def mark(x: float, y: float, peer: str) -> str:
    colour, shape = PEERS[peer]
    return f'<path transform="translate({x:.1f} {y})" d="{shape}" fill="{colour}" opacity=".85"/>'


def draw(workloads: dict[str, Ratios]) -> list[str]:
    ratios = [1, *(ratio for peers in workloads.values() for ratio in peers.values())]
    low, high = min(ratios) / 1.15, max(ratios) * 1.15
    bottom = TOP + ROW * len(workloads)

    def place(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(ratio / low) / math.log(high / low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        label(16, 22, "Time as a multiple of Gram's, on two CPU cores", 'font-size="16"'),
        label(place(1), TOP - 22, "Gram", 'text-anchor="middle" font-weight="bold"'),
    ]
    for column, peer in enumerate(PEERS):
        x = RIGHT - 85 * (len(PEERS) - column)
        parts += [mark(x, TOP - 22, peer), label(x + 11, TOP - 22, peer, 'text-anchor="start"')]
    for tick in (tick for tick in TICKS if low <= tick <= high):
        colour = "#222" if tick == 1 else "#e4e4e4"
        parts.append(f'<path d="M{place(tick):.1f} {TOP - 10}V{bottom}" stroke="{colour}"/>')
        parts.append(label(place(tick), bottom + 12, f"{tick}x", 'text-anchor="middle"'))
    for row, (name, peers) in enumerate(workloads.items()):
        y = TOP + ROW * row + ROW // 4
        lead = f"M{place(1):.1f} {y}H{place(min(peers.values())):.1f}"
        parts.append(label(LEFT - 4, y, name, 'text-anchor="end"'))
        parts.append(f'<path d="{lead}" stroke="#c9d3dc" stroke-width="6"/>')
        parts += [mark(place(ratio), y, peer) for peer, ratio in peers.items()]
    return [*parts, "</svg>"]


if __name__ == "__main__":
    print("\n".join(draw(read_ratios())))
