// A base for objects that others point to, and that therefore neither copy nor move.
#pragma once

namespace levee {

class Pinned {
public:
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;

protected:
    Pinned() = default;
    ~Pinned() = default;
};

}  // namespace levee
