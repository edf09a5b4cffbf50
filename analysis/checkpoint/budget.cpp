#include "analysis/checkpoint/budget.h"

#include <algorithm>

#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {

Bytes Budget::limit(Bytes plainPeak) const {
    return unit == Unit::Share ? static_cast<Bytes>(std::min(share * static_cast<double>(plainPeak), 4e18)) : bytes;
}

Budget parseBudget(std::string_view text) {
    const std::string typed = squeezed(text);
    if (typed.ends_with('%')) {
        const auto percent = parseNumber<double>(typed.substr(0, typed.size() - 1));
        if (!percent || !(*percent > 0 && *percent < 1e9))
            refuse("the budget '{}' is not a positive share such as 60%", text);
        return {.unit = Budget::Unit::Share, .share = *percent / 100};
    }
    for (const std::string_view unit : {"checkpoints", "checkpoint", "slots", "slot"}) {
        if (!typed.ends_with(unit)) continue;
        const auto slots = parseNumber<int>(typed.substr(0, typed.size() - unit.size()));
        if (!slots || *slots < 1)
            refuse("the budget '{}' is not a positive whole number of checkpoints such as 8checkpoints", text);
        return {.unit = Budget::Unit::Slots, .slotCount = *slots};
    }
    try {
        return {.bytes = parseBytes(text)};
    } catch (const InputError& error) {
        refuse("the budget {}", error.what());
    }
}

}  // namespace tidemark
