#include "analysis/step/free_sizes.h"

#include <algorithm>

#include "analysis/step/sizes.h"

namespace tidemark {

std::vector<FreeSize> freeSizesOf(const Step& step) {
    std::vector<FreeSize> sizes;
    for (std::size_t i = 0; i < step.symbols.size(); ++i) {
        const Symbol& symbol = step.graph->symbols[i];
        if (symbol.dependsOnData) continue;
        auto size = std::ranges::find(sizes, symbol.label, &FreeSize::label);
        if (size == sizes.end()) size = sizes.insert(size, {symbol.label, step.symbols[i]});
        size->min = std::max(size->min, leastValueOf(symbol));
        size->max = std::min(size->max, symbol.max);
    }
    std::ranges::stable_sort(
        sizes, {}, [](const FreeSize& size) { return std::pair(size.label != "batch", size.label != "sequence"); });
    return sizes;
}

Setup withSize(const Step& step, const std::string& label, std::int64_t value) {
    Setup setup = step.setup;
    setup.inputs.clear();
    setup.dims = sizesBesideSymbols(step);
    for (std::size_t i = 0; i < step.symbols.size(); ++i) {
        const Symbol& symbol = step.graph->symbols[i];
        if (symbol.dependsOnData ? step.symbols[i] != symbol.max : step.symbols[i] != symbol.exported)
            setup.dims[symbol.label] = step.symbols[i];
    }
    setup.dims[label] = value;
    return setup;
}

}  // namespace tidemark
