// All the workers of one engine process.
#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "base/pinned.hpp"
#include "engine/plan.hpp"

namespace levee::engine {

class Worker;

class Engine : Pinned {
public:
    // Does all that needs a privilege, gives the privileges up, and only then starts the workers.
    // The process must have no other thread.
    explicit Engine(const Plan& plan);

    // Stops the workers, and waits for them.
    ~Engine();

    [[nodiscard]] const std::vector<WorkerReport>& reports() const { return reports_; }

private:
    void open_queues(const Plan& plan);

    std::vector<std::unique_ptr<Worker>> workers_;
    std::vector<WorkerReport> reports_;
    std::vector<std::thread> threads_;
};

}  // namespace levee::engine
