#pragma once

#include <QString>
#include <vector>

namespace tidemark {

enum class Scale : std::uint8_t { Memory, Time, Share, Count };

struct Tick {
    double value = 0;
    QString label;
};

/// At most about `most` round values from `low` to `high`, labelled in one unit: "0", "20 GiB", "40 GiB".
std::vector<Tick> ticksOf(Scale scale, double low, double high, int most);

}  // namespace tidemark
