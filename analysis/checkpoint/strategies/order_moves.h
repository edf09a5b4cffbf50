#pragma once

#include <vector>

#include "analysis/checkpoint/strategies/editable_order.h"
#include "analysis/support/dice.h"

namespace tidemark {

/// Random edits of an order. Each returns false if it found nothing to do, and may then have left edits to undo.
class OrderMoves {
public:
    OrderMoves(const RematProblem& problem, EditableOrder& order, Dice& dice);

    /// Frees some buffer between two of its uses and makes it again, spending at most `allowance`.
    bool addRepeat(double allowance);
    /// The same for a buffer that is held idle at the peak.
    bool relievePeak(double allowance);
    /// Holds a buffer instead of making it again.
    bool removeRepeat();
    bool shiftRun();

private:
    using Use = EditableOrder::Use;

    int anyRemakeable() { return remakeable_[dice_.below(remakeable_.size())]; }
    bool remake(int buffer, int after, Use reader, double allowance);
    bool insertWithAncestors(int node, int place, double allowance);
    int vacancyBefore(int place) const;
    bool isSpare(int place) const;
    bool isIdle(int place) const;
    void eraseRun(int place);
    void suspectNeighbours(int node, int place);
    void eraseIdleSuspects();

    const RematProblem& problem_;
    EditableOrder& order_;
    Dice& dice_;
    std::vector<int> remakeable_;  ///< Buffers that a repeatable node allocates.
    std::vector<int> wanted_;      ///< A heap of nodes still to insert.
    std::vector<int> doomed_;
    std::vector<int> suspects_;  ///< Places of runs that may have lost their last reader.
};

}  // namespace tidemark
