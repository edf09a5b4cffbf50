#pragma once

#include <optional>

#include "analysis/step/setup.h"

// What follows from a setup's recipe and sharder together with its other options.
namespace tidemark {

/// Where the float32 weights are that the optimizer updates, while the model computes with narrower ones.
enum class Masters : std::uint8_t {
    None,
    Copies,  ///< Beside the model's own.
    Shards,  ///< FSDP's mixed precision: only the gathered weights are narrow.
};

Masters mastersOf(const Setup& setup);

std::optional<DType> autocastTypeOf(const Setup& setup);

/// The Trainer runs on Accelerate, which returns an autocast model's outputs in float32.
bool runsOnAccelerate(const Setup& setup);

/// What a number of ranks means by itself.
Sharding usualShardingOf(Recipe recipe);

/// Empty if the device can.
std::string whyNotUseHost(const Device& device);

/// Whether the update runs on the host.
bool updatesOnHost(const Setup& setup);

/// Whether there are fused kernels within the model's layers, and not only in its loss.
bool fusesInLayers(const Setup& setup);

}  // namespace tidemark
