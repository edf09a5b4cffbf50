#pragma once

#include "src/document/state.h"
#include "src/layout/drawing.h"
#include "ui/charts/legend.h"

namespace tidemark {

enum class Colouring : std::uint8_t { Recomputation, Memory, Time };
inline constexpr std::array<const char*, 3> colouringNames{"recomputation", "memory", "time"};

/// What a node says at its right end: its time, or else what it saves for backward. Empty for nothing.
QString figureOf(const Outline::Node& node, Colouring colouring);

/// The colours of one drawing's boxes. Making it reads the whole plan; asking it costs nothing.
class GraphColours {
public:
    struct Look {
        QColor fill, outline;
        double recomputed = 0;  ///< The share to mark, of a node that is recomputed in part.
        double offloaded = 0;
        bool fused = false;  ///< All its forward work is done within later nodes' kernels.
    };

    GraphColours(const Model& model, const layout::Drawing& drawing, const Result& result, Colouring colouring);

    Look lookOf(const layout::Drawing::Box& box) const;
    /// Of what these forward kernels save, from 0 to 1.
    double recomputedShare(Range kernels) const;
    double offloadedShare(Range kernels) const;
    std::vector<LegendEntry> legend() const;
    /// What the figures and the colours measure.
    QString caption() const;

private:
    static constexpr int stepCount = 5;

    /// Sums over the forward kernels before one.
    struct Sums {
        double saved = 0, remade = 0;
        int inRegions = 0;
        double offloaded = 0;
    };

    Look coloursOf(const layout::Drawing::Box& box) const;
    void sumPlan(const Result& result);
    void findSteps(const layout::Drawing& drawing);
    /// `stepCount` for a node that is too small to colour.
    int stepOf(const Outline::Node& node) const;
    QColor colourOf(int step) const;

    const Model& model_;
    Colouring colouring_;
    std::vector<Sums> sums_;
    bool offloads_ = false;
    std::array<double, stepCount> floors_{};  ///< Falling.
    std::array<bool, stepCount + 1> used_{};
};

}  // namespace tidemark
