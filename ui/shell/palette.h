#pragma once

class QMainWindow;

namespace tidemark {

/// Lets the user find any enabled action of the window by typing part of its name, and run it.
void showCommandPalette(QMainWindow& window);

}  // namespace tidemark
