"""A dendrogram of phones."""

from markupsafe import Markup
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import leaves_list

from midsag.evaluation.diagnostics.dendrograms import Tree
from midsag.report.drawing import BLUE, MUTED, RED, create_figure, encode_svg, shorten_text


def draw_dendrogram(tree: Tree) -> Markup:
    """Neighbouring classes differ in colour, and a gap parts them."""
    top = tree.linkage[-1, 2]
    class_of = {phone: index for index, members in enumerate(tree.classes) for phone in members}
    names = [shorten_text(phone, 6) for phone in tree.phones]
    room = 230 / (len(names) + 0.6 * len(tree.classes))  # points a leaf
    upright = max(map(len, names)) * 6 <= room
    figure, axes = create_figure(3.6, 1.9, left=0.35, bottom=0.25 if upright else 0.45)
    nodes = {}  # x, height and colour
    for leaf_index, leaf in enumerate(leaves_list(tree.linkage)):
        group = class_of[tree.phones[leaf]]
        x, _, colour = nodes[leaf] = (leaf_index + 0.6 * group, 0.0, (BLUE, RED)[group % 2])
        size, turn = min(10, 1.1 * room), 0 if upright else 90
        axes.text(x, -0.04 * top, names[leaf], color=colour, ha="center", va="top", size=size, rotation=turn)
    links, colours = [], []
    for step, (a, b, height, _) in enumerate(tree.linkage):
        (left, left_height, colour), (right, right_height, _) = nodes[int(a)], nodes[int(b)]
        colours.append(colour if step < len(names) - len(tree.classes) else MUTED)
        links.append([(left, left_height), (left, height), (right, height), (right, right_height)])
        nodes[len(names) + step] = ((left + right) / 2, height, colours[-1])
    axes.add_collection(LineCollection(links, colors=colours, linewidths=1.1))
    axes.set(xlim=(-0.8, x + 0.5), ylim=(0, 1.04 * top), xticks=[])
    axes.locator_params(axis="y", nbins=4)
    axes.spines["bottom"].set_visible(False)
    return encode_svg(figure)
