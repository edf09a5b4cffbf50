#pragma once

class QKeyEvent;
class QWheelEvent;

namespace tidemark {

/// The part of a horizontal axis that is in view, as shares of the whole.
struct Zoom {
    double from = 0, span = 1;

    /// `pivot` is the share of the view that stays put.
    void scale(double factor, double pivot);
    void pan(double views);
    /// As near to that part as the limits allow.
    void show(double start, double width);
    void wheel(const QWheelEvent& event, double pivot);
    /// W and S zoom, A and D pan, F fits. False for any other key.
    bool key(const QKeyEvent& event, double pivot);
};

}  // namespace tidemark
