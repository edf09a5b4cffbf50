#pragma once

#include "analysis/step/device.h"

namespace tidemark {

/// A GPU's streaming multiprocessors.
struct Processors {
    /// What a device does not state follows from its float32 rate.
    explicit Processors(const Device& device);

    /// How many times as long as on an H200 work takes that instructions limit, and not memory.
    double slowness() const;

    double count = 1;
    double hertz = 1;
    double sharing = 1;  ///< How many of them one load of a product's operands serves.
};

/// `batches` products of a [rows, depth] and a [depth, columns] matrix.
struct Product {
    double rows = 1, columns = 1, depth = 1, batches = 1;
};

/// The arithmetic of a product, in the tiles that suit it best. Tiles are padded and run in whole waves, and a small
/// one waits for its operands. `rate` is that of a large product, and `alignment` the bytes that one load may take.
double tiledSeconds(const Processors& processors, const Product& product, double rate, int elementBytes, int alignment);

}  // namespace tidemark
