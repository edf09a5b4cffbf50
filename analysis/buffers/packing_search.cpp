// Builds a packing from the bottom up. Each decision takes a box that could lie in a valley of the skyline, and either
// puts it there or rules that it must rest on a box not yet placed. Of all packings it need only find the one with the
// lowest centre of gravity, so every box rests on another and none could drop into a gap.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "analysis/buffers/packing.h"

namespace tidemark {
namespace {

class PackingSearch {
public:
    PackingSearch(std::span<const Box> boxes, const PackingEffort& effort) : effort_(effort), random_(effort.seed) {
        int count = 0;
        for (const Box& box : boxes) {
            pieces_.push_back({box});
            count = std::max(count, box.sections.end);
        }
        sections_.resize(count);
        load_.resize(count);
        level_.resize(count);
    }

    /// An early mistake is seldom undone, so it starts afresh often, remembering only where it failed.
    Packed run(Bytes capacity, std::span<Bytes> offsets) {
        std::vector<int> all(pieces_.size());
        std::iota(all.begin(), all.end(), 0);
        std::ranges::stable_sort(all, {}, [&](int id) { return pieces_[id].sections.begin; });
        std::int64_t spent = 0;
        for (int round = 1; spent < effort_.nodes && !effort_.interrupted(); ++round) {
            startAfresh();
            spent += nodesLeft_ = (std::ssize(all) + 1) * (round & -round);
            if (packAll(all, capacity)) {
                std::ranges::transform(pieces_, offsets.begin(), &Piece::offset);
                return Packed::Yes;
            }
            if (nodesLeft_ > 0) return Packed::Impossible;
        }
        return Packed::GaveUp;
    }

private:
    using Group = std::span<const int>;  ///< Boxes yet to be placed, by their first section.

    struct Piece : Box {
        Bytes floor = 0;      ///< The top of what is placed under it.
        bool lifted = false;  ///< It may not lie on that floor.
        Bytes least = 0;      ///< A bound on its offset.
        Bytes offset = 0;
        double preference = 0;
    };
    struct Section {
        double failures = 1;
        int candidates = 0;  ///< For its lowest place.
        int preferred = -1;
        bool inValley = true;
    };
    struct Change {
        int id = 0;
        Bytes floor = 0;
        bool lifted = false;
    };

    void startAfresh() {
        const auto chance = [&] { return static_cast<double>(random_()) / 0x1p32; };
        const double weightOfSize = chance();
        for (Piece& piece : pieces_)
            piece.preference = std::log(piece.sections.size()) + weightOfSize * std::log(piece.size) + 0.1 * chance();
        for (Section& section : sections_) section.failures = 1 + 0.8 * section.failures;
    }

    void change(int id, Bytes floor, bool lifted) {
        Piece& piece = pieces_[id];
        trail_.push_back({id, piece.floor, piece.lifted});
        piece.floor = floor;
        piece.lifted = lifted;
    }

    void undoTo(std::size_t mark) {
        for (; trail_.size() > mark; trail_.pop_back()) {
            pieces_[trail_.back().id].floor = trail_.back().floor;
            pieces_[trail_.back().id].lifted = trail_.back().lifted;
        }
    }

    /// Boxes that share no section, even through others, are packed apart.
    bool packAll(Group ids, Bytes capacity) {
        for (std::size_t first = 0, last = 0; first < ids.size(); first = last) {
            Range extent = pieces_[ids[first]].sections;
            for (; last < ids.size() && pieces_[ids[last]].sections.begin < extent.end; ++last)
                extent.end = std::max(extent.end, pieces_[ids[last]].sections.end);
            const std::size_t mark = trail_.size();
            const bool found = packConnected(ids.subspan(first, last - first), extent, capacity);
            undoTo(mark);
            if (!found) return false;
        }
        return true;
    }

    /// A box that spans its whole group may as well go on top: whatever lay above it can sink by its size.
    bool packConnected(Group ids, Range extent, Bytes capacity) {
        std::vector<int> rest;
        rest.reserve(ids.size());
        for (const int id : ids) {
            Piece& piece = pieces_[id];
            if (piece.sections != extent) {
                rest.push_back(id);
                continue;
            }
            piece.offset = capacity -= piece.size;
            if (piece.offset < piece.floor) return blame(extent);
        }
        if (rest.size() == ids.size()) return branch(ids, extent, capacity, rest);
        for (const int id : rest) {
            if (pieces_[id].lifted) change(id, pieces_[id].floor, false);
        }
        return packAll(rest, capacity);
    }

    bool branch(Group ids, Range extent, Bytes capacity, std::vector<int>& rest) {
        while (nodesLeft_ > 0) {
            nodesLeft_ = effort_.interrupted() ? 0 : nodesLeft_ - 1;
            if (!boundOffsets(ids) || !sectionsFit(ids, extent, capacity)) return false;
            const int chosen = choose(ids, extent, capacity);
            Piece& piece = pieces_[chosen];
            piece.offset = piece.floor;
            const Bytes top = piece.floor + piece.size;
            const std::size_t mark = trail_.size();
            rest.clear();
            for (const int id : ids) {
                if (id == chosen) continue;
                rest.push_back(id);
                const Piece& other = pieces_[id];
                // Two boxes of the same extent, one on the other, need be tried in one order only.
                if (other.sections.overlaps(piece.sections) && other.floor < top)
                    change(id, top, other.sections == piece.sections && other.preference > piece.preference);
            }
            if (packAll(rest, capacity)) return true;
            undoTo(mark);
            change(chosen, piece.floor, true);
        }
        return false;
    }

    /// Fails if a lifted box has nothing to rest on, or if nothing could keep it from dropping to its floor.
    bool boundOffsets(Group ids) {
        lifted_.clear();
        for (const int id : ids) {
            Piece& piece = pieces_[id];
            piece.least = piece.lifted ? unsupported : piece.floor;
            if (piece.lifted) lifted_.push_back(&piece);
        }
        const auto restOn = [](Piece& piece, const Piece& below) {
            if (piece.sections.overlaps(below.sections))
                piece.least = std::min(piece.least, std::max(piece.floor + 1, below.least + below.size));
        };
        for (Piece* piece : lifted_) {
            for (const int id : ids) {
                if (!pieces_[id].lifted) restOn(*piece, pieces_[id]);
            }
        }
        for (auto next = lifted_.begin(); next != lifted_.end(); ++next) {
            std::iter_swap(next, std::ranges::min_element(next, lifted_.end(), {}, &Piece::least));
            if ((*next)->least == unsupported) return false;
            for (auto later = next + 1; later != lifted_.end(); ++later) restOn(**later, **next);
        }
        return std::ranges::all_of(lifted_, [&](const Piece* piece) {
            return std::ranges::any_of(ids, [&](int id) {
                const Piece& other = pieces_[id];
                return &other != piece && other.sections.overlaps(piece->sections) &&
                       other.least < piece->floor + piece->size;
            });
        });
    }

    /// In each section, the boxes that cannot start below some height must fit above it.
    bool sectionsFit(Group ids, Range extent, Bytes capacity) {
        highestFirst_.clear();
        for (const int id : ids) highestFirst_.emplace_back(pieces_[id].least, id);
        std::ranges::sort(highestFirst_, std::greater<>());
        std::fill(load_.begin() + extent.begin, load_.begin() + extent.end, 0);
        for (const auto& [least, id] : highestFirst_) {
            const Range range = pieces_[id].sections;
            const Bytes size = pieces_[id].size;
            bool fits = true;
            for (int at = range.begin; at < range.end; ++at) {
                level_[at] = least;
                load_[at] += size;
                if (least + load_[at] > capacity) fits = blame({at, at + 1});
            }
            if (!fits) return false;
        }
        return true;
    }

    bool blame(Range range) {
        for (int at = range.begin; at < range.end; ++at) sections_[at].failures += 1.0 / range.size();
        return false;
    }

    /// The preferred box of a low, full section with few candidates that has often failed.
    int choose(Group ids, Range extent, Bytes capacity) {
        for (int at = extent.begin; at < extent.end; ++at) sections_[at] = {sections_[at].failures};
        for (const int id : ids) {
            const Piece& piece = pieces_[id];
            if (piece.lifted) continue;
            const bool lowest = std::all_of(level_.begin() + piece.sections.begin, level_.begin() + piece.sections.end,
                                            [&](Bytes level) { return level == piece.floor; });
            for (int at = piece.sections.begin; at < piece.sections.end; ++at) {
                if (level_[at] != piece.floor) continue;
                Section& section = sections_[at];
                ++section.candidates;
                section.inValley &= lowest;
                if (section.preferred < 0 || piece.preference > pieces_[section.preferred].preference)
                    section.preferred = id;
            }
        }
        int chosen = -1;
        double easiest = std::numeric_limits<double>::infinity();
        for (int at = extent.begin; at < extent.end; ++at) {
            const Section& section = sections_[at];
            if (section.preferred < 0 || !section.inValley) continue;
            const double slack = static_cast<double>(capacity - level_[at] - load_[at]) / static_cast<double>(capacity);
            const double level = static_cast<double>(level_[at]) / static_cast<double>(capacity);
            const double ways = section.candidates + (slack > 0 ? 1 : 0);
            const double freedom = ways * ways * (1 + 3 * slack) * (1 + 30 * level) / section.failures;
            if (freedom < easiest) {
                easiest = freedom;
                chosen = section.preferred;
            }
        }
        return chosen;
    }

    static constexpr Bytes unsupported = std::numeric_limits<Bytes>::max();

    const PackingEffort& effort_;
    std::mt19937 random_;
    std::int64_t nodesLeft_ = 0;
    std::vector<Piece> pieces_;
    std::vector<Section> sections_;
    std::vector<Bytes> load_;   ///< By section: the bytes yet to be placed.
    std::vector<Bytes> level_;  ///< By section: the lowest that any of them can start.
    std::vector<Change> trail_;
    std::vector<Piece*> lifted_;
    std::vector<std::pair<Bytes, int>> highestFirst_;
};

}  // namespace

Packed packWithin(std::span<const Box> boxes, Bytes capacity, const PackingEffort& effort, std::span<Bytes> offsets) {
    return PackingSearch(boxes, effort).run(capacity, offsets);
}

}  // namespace tidemark
