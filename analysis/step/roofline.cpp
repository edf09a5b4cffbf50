#include "analysis/step/roofline.h"

#include <algorithm>

namespace tidemark {

double secondsFor(const Device& device, const Work& work, DType computed, Bytes moved) {
    // PyTorch lets cuDNN, but not cuBLAS, compute float32 in TF32.
    const bool tf32 = work.engine == Engine::Convolution && computed == DType::Float32 && device.tf32FlopsPerSecond > 0;
    const double rate = tf32 ? device.tf32FlopsPerSecond : device.flopsPerSecond(computed);
    return std::max({work.matrixFlops * work.executedShare / rate, static_cast<double>(moved) / device.bytesPerSecond,
                     device.launchSeconds});
}

}  // namespace tidemark
