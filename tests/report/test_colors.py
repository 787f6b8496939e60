"""The palette as colour-blind readers see it, by the matrices of Machado, Oliveira and Fernandes (2009)."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from runlake.report.colors import PALETTE

SIGHTS = {
    "usual": np.eye(3),
    "protan": [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    "deutan": [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
    "tritan": [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def nearest_pair(colors, sight):
    """The least distance in CIELAB. About 2 can just be seen."""
    rgb = np.array([list(bytes.fromhex(color[1:])) for color in colors]) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = np.clip(linear @ np.transpose(sight), 0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return pdist(np.transpose([116 * y, 500 * (x - y), 200 * (y - z)])).min()


@pytest.mark.parametrize("sight", SIGHTS)
def test_every_two_colours_can_be_told_apart(sight):
    assert nearest_pair(PALETTE, SIGHTS[sight]) > 15


def test_matplotlibs_own_orange_and_green_cannot():
    assert nearest_pair(["#ff7f0e", "#2ca02c"], SIGHTS["protan"]) < 10
