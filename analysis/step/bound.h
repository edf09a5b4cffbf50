#pragma once

#include <cstdint>

namespace tidemark {

/// Which term of the roofline sets a kernel's time. Stated is for a time that comes from elsewhere.
enum class Bound : std::uint8_t { Compute, Memory, Launch, Stated };

}  // namespace tidemark
