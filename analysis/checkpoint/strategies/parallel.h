#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace tidemark {

/// Calls `work(index)` for each index below `count` on all cores, and passes on an exception.
template <class Work>
void forEachOnAllCores(int count, Work work) {
    std::atomic<int> next = 0;
    const auto drain = [&] {
        for (int index = next++; index < count; index = next++) work(index);
    };
    std::vector<std::future<void>> others;
    const int threads = std::min(count, static_cast<int>(std::thread::hardware_concurrency()));
    for (int thread = 1; thread < threads; ++thread) others.push_back(std::async(std::launch::async, drain));
    drain();
    for (auto& other : others) other.get();
}

}  // namespace tidemark
