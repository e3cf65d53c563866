import pytest


def _run_textbook_lloyd(points, centers, iterations):
    """Run Lloyd's algorithm on Python integers, sharing no code with the product."""
    for _ in range(iterations):
        clusters = [[] for _ in centers]
        for point in points:
            distances = [sum((a - b) ** 2 for a, b in zip(point, c, strict=True)) for c in centers]
            clusters[distances.index(min(distances))].append(point)
        centers = [
            [sum(column) // len(members) for column in zip(*members, strict=True)] or center
            for members, center in zip(clusters, centers, strict=True)
        ]
    return centers


@pytest.fixture(scope="session")
def textbook_lloyd():
    return _run_textbook_lloyd
