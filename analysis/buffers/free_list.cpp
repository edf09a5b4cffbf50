#include "analysis/buffers/free_list.h"

#include <algorithm>

namespace tidemark {

FreeList::Place FreeList::find(const Entry& entry) const {
    const auto row =
        std::partition_point(rows_.begin(), rows_.end() - 1, [&](const Row& each) { return each.back() < entry; });
    return {static_cast<std::size_t>(row - rows_.begin()),
            static_cast<std::size_t>(std::lower_bound(row->begin(), row->end(), entry) - row->begin())};
}

FreeList::Place FreeList::after(Place place) const {
    const bool endsRow = place.column + 1 == rows_[place.row].size() && place.row + 1 < rows_.size();
    return endsRow ? Place{place.row + 1, 0} : Place{place.row, place.column + 1};
}

void FreeList::insert(const Entry& entry) {
    constexpr std::ptrdiff_t longestRow = 64;
    const Place place = find(entry);
    Row& row = rows_[place.row];
    row.insert(row.begin() + static_cast<std::ptrdiff_t>(place.column), entry);
    ++size_;
    if (std::ssize(row) <= longestRow) return;
    Row upper;
    upper.reserve(longestRow + 1);
    upper.assign(row.begin() + longestRow / 2, row.end());
    row.resize(longestRow / 2);
    rows_.insert(rows_.begin() + static_cast<std::ptrdiff_t>(place.row) + 1, std::move(upper));
}

void FreeList::erase(Place place) {
    Row& row = rows_[place.row];
    row.erase(row.begin() + static_cast<std::ptrdiff_t>(place.column));
    if (--size_ > 0 && row.empty()) rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(place.row));
}

}  // namespace tidemark
