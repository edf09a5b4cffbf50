#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// Gives kernels their times. Models are applied in turn, the most general first, and each prices the kernels that it
/// knows. `TraceCosts` is beside `Trace`.
class CostModel {
public:
    virtual ~CostModel() = default;
    virtual void price(Step& step) const = 0;
};

/// What a device's corrections are by: "addmm bfloat16".
std::string kindOf(const Kernel& kernel);

/// Every kernel, by the roofline of a device and the work that its rule declared.
class DeviceCosts final : public CostModel {
public:
    explicit DeviceCosts(Device device) : device_(std::move(device)) {}
    void price(Step& step) const override;

private:
    Device device_;
};

/// The kernels of each operator whose time the file states get exactly that time, in proportion to their prices so far.
class StatedCosts final : public CostModel {
public:
    void price(Step& step) const override;
};

inline Step repriced(Step step, const CostModel& model) {
    model.price(step);
    return step;
}

}  // namespace tidemark
