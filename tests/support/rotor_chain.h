#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "analysis/checkpoint/strategies/chain_solver.h"

namespace tidemark::test {

/// A chain in the terms of Rotor's recurrence. The last stage is the loss; `x` and `xbar` have one entry beyond it.
struct RotorChain {
    std::vector<int> f, b, x, xbar, ftmp, btmp;

    int loss() const { return static_cast<int>(b.size()) - 1; }
    int need(int i) const { return x[i + 1] + xbar[i + 1] + std::max(ftmp[i], x[i] + btmp[i]); }
    int floor(int i, int l) const {
        int most = x[i + 1] + ftmp[i];
        for (int j = i + 1; j < l; ++j) most = std::max(most, x[j] + x[j + 1] + ftmp[j]);
        return x[l + 1] + most;
    }

    std::vector<ChainStage> stages() const {
        std::vector<ChainStage> chain;
        for (int i = 0; i <= loss(); ++i) {
            chain.push_back({static_cast<float>(f[i]), x[i], xbar[i + 1], x[i + 1] + ftmp[i], need(i), x[i + 1]});
        }
        return chain;
    }

    /// The recurrence followed along given stretches; nothing if they break one of its memory conditions.
    std::optional<long> makespan(std::span<const Range> stretches, int memory) const {
        bool fits = true;
        const long time = follow(stretches, memory, 0, loss(), fits);
        return fits && stretches.empty() ? std::optional(time) : std::nullopt;
    }

private:
    long follow(std::span<const Range>& stretches, int m, int i, int l, bool& fits) const {
        if (i < l && m < floor(i, l)) fits = false;
        if (i == l || stretches.empty() || stretches[0].begin != i || stretches[0].end > l) {
            if (m < need(i)) fits = false;
            return f[i] + b[i] + (i < l ? follow(stretches, m - xbar[i + 1], i + 1, l, fits) : 0);
        }
        const int j = stretches[0].end;
        stretches = stretches.subspan(1);
        long time = follow(stretches, m, i, j - 1, fits);
        for (int k = i; k < j; ++k) time += f[k];
        return time + follow(stretches, m - x[j], j, l, fits);
    }
};

}  // namespace tidemark::test
