#pragma once

#include <vector>

#include "analysis/support/units.h"

namespace tidemark {

/// Free blocks in order of size, and then of address. They lie in short sorted rows, which are quicker than a tree
/// while there are few, and move only one row's entries when there are many.
class FreeList {
public:
    struct Entry {
        Bytes size = 0;
        Bytes address = 0;
        int block = 0;

        auto operator<=>(const Entry&) const = default;
    };
    using Row = std::vector<Entry>;

    /// Holds until the list changes.
    struct Place {
        std::size_t row = 0;
        std::size_t column = 0;
    };

    std::size_t size() const { return size_; }
    Bytes largest() const { return size_ == 0 ? 0 : rows_.back().back().size; }
    const std::vector<Row>& rows() const { return rows_; }

    /// Of the first entry that is not below this one.
    Place find(const Entry& entry) const;
    Place after(Place place) const;
    /// Null past the last entry.
    const Entry* at(Place place) const {
        return place.column < rows_[place.row].size() ? &rows_[place.row][place.column] : nullptr;
    }

    void insert(const Entry& entry);
    void erase(Place place);

private:
    std::vector<Row> rows_{1};  ///< A row is empty only if the list is.
    std::size_t size_ = 0;
};

}  // namespace tidemark
