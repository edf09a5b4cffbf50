#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "analysis/step/step.h"

namespace tidemark {

/// The choice, for a run of forward kernels, between holding what backward needs and computing it again.
/// Positions are relative, so identical layers give equal problems.
struct HoldProblem {
    struct Item {
        Bytes bytes = 0;
        int maker = -1;  ///< The kernel that could make it again, if any.
        bool saved = false;
        auto operator<=>(const Item&) const = default;
    };

    std::vector<Item> items;
    std::vector<double> seconds;               ///< By kernel, with its in-place followers.
    std::vector<std::pair<int, int>> reading;  ///< Kernel and item.

    auto operator<=>(const HoldProblem&) const = default;
};

/// Holding a storage for which `isFree` is true costs nothing, because something else holds it anyway.
HoldProblem holdProblem(const Step& step, Range kernels, std::span<const Save> saves,
                        const std::function<bool(int kernel)>& canRepeat, const std::function<bool(StorageId)>& isFree);

/// The choice that minimises seconds + price x held bytes.
struct Tradeoff {
    double price = 0;
    double seconds = 0;
    Bytes held = 0;
    std::vector<int> repeated;  ///< Kernels, relative and ascending.
};

/// Solves each distinct problem once. Safe to share between threads.
class Tradeoffs {
public:
    /// Optimal choices by rising price, from holding everything to holding least: at most `most` minimum cuts, spent
    /// where the curve is least known.
    const std::vector<Tradeoff>& of(HoldProblem problem, int most);

private:
    struct Entry {
        std::once_flag once;
        std::vector<Tradeoff> curve;
    };

    std::mutex mutex_;
    std::map<std::pair<int, HoldProblem>, Entry> entries_;
};

}  // namespace tidemark
