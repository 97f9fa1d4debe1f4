"""The solvers against the objective written out with dense NumPy matrices."""

import itertools

import jax
import numpy as np
import pytest
from scipy.sparse.csgraph import laplacian

import kgma_jax
from kgma_jax import SOLVERS, Problem, Status, Variables

CLIPS, CLASSES = 24, 3


class Dense:
    """An indefinite kernel, random graphs, and the textbook form of everything."""

    def __init__(self, eta=0.3, beta=0.05, mu=5.0, coupling=1.0):
        random = np.random.default_rng(0)
        vectors, labels = random.normal(size=(CLIPS, 5)), random.integers(CLASSES, size=CLIPS)
        self.kernel = np.abs(vectors @ vectors.T) / 5
        neighbours = kgma_jax.nearest_neighbours(self.kernel, 4)
        joined = np.zeros((CLIPS, CLIPS))
        joined[np.arange(CLIPS)[:, None], neighbours] = 1
        joined, agree = np.maximum(joined, joined.T), labels[:, None] == labels
        self.graph = laplacian(joined * agree) - beta * laplacian(joined * ~agree)
        self.weights = np.where(np.arange(CLIPS) < 6, 100.0, 1.0)
        self.targets = np.eye(CLASSES)[labels]
        self.eta, self.mu, self.coupling = eta, mu, coupling
        spectrum, self.rotation = np.linalg.eigh(self.kernel)
        graphs = kgma_jax.class_graphs(neighbours, labels)
        arrays = self.rotation * spectrum, spectrum**2, graphs, self.weights, self.targets
        self.problem = Problem(*arrays, eta, beta, mu, coupling)

    def objective(self, scores, coefficients):
        misfit = self.kernel @ coefficients - (scores if self.coupling else self.targets)
        errors = scores - self.targets
        return (
            np.trace(scores.T @ self.graph @ scores)
            + np.trace(errors.T @ np.diag(self.weights) @ errors)
            + self.mu * (np.sum(misfit**2) + self.eta * np.sum(coefficients**2))
        )

    def system(self):
        inverse = np.linalg.inv(self.kernel @ self.kernel + self.eta * np.eye(CLIPS))
        extra = self.coupling * self.mu * self.eta * inverse
        return np.diag(self.weights) + self.graph + extra, inverse

    def minimum(self):
        system, inverse = self.system()
        scores = np.linalg.solve(system, self.weights[:, None] * self.targets)
        return scores, inverse @ self.kernel @ (scores if self.coupling else self.targets)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("settings", [{}, {"coupling": 0.0}, {"eta": 1e-3, "mu": 30.0}])
def test_solvers_reach_the_dense_minimum(name, settings, float64):
    dense = Dense(**settings)
    scores, coefficients = dense.minimum()
    solution = SOLVERS[name](dense.problem)
    found_scores, rotated = map(np.asarray, solution.variables)
    found = found_scores, dense.rotation @ rotated
    assert solution.status == Status.CONVERGED
    assert dense.objective(*found) == pytest.approx(dense.objective(scores, coefficients), rel=1e-9)
    assert solution.trace[-1] == pytest.approx(dense.objective(*found), rel=1e-9)
    assert solution.trace[0] == pytest.approx(dense.objective(0 * scores, 0 * coefficients))
    assert len(solution.trace) == solution.iterations + 1
    np.testing.assert_allclose(found[1], coefficients, atol=1e-3)


@pytest.mark.parametrize("coupling", [0.0, 1.0])
def test_gradient_is_that_of_the_objective(coupling, float64):
    problem = Dense(coupling=coupling).problem
    point = Variables(*np.random.default_rng(1).normal(size=(2, CLIPS, CLASSES)))
    expected = jax.jit(jax.grad(kgma_jax.objective, argnums=1))(problem, point)
    np.testing.assert_allclose(jax.jit(kgma_jax.gradient)(problem, point), expected, atol=1e-9)


def descend_as_printed(value, gradient, size, name, steps):
    """Eq. (10) to (15) word for word, or SPG. Returns the trace and how often it backtracked."""
    point, step, halvings = np.zeros(size), 1.0, 0
    trace = [reference := value(point)]
    for t in range(1, steps + 1):
        direction, sigma = -step * gradient(point), 1.0
        slope = (0.1 if name == "pbb" else 1e-4) * gradient(point) @ direction
        while value(point + sigma * direction) > reference + sigma * slope:
            sigma, halvings = sigma / 2, halvings + 1
        s = sigma * direction
        y = gradient(point + s) - gradient(point)
        point = point + s
        trace.append(value(point))
        step = s @ s / (s @ y) if name == "spg" or t % 2 else s @ y / (y @ y)
        weight = 0.3 * min(t - 1, 10)
        average = (weight * reference + trace[-1]) / (weight + 1)
        reference = average if name == "pbb" else max(trace[-10:])
    return trace, halvings


@pytest.mark.parametrize("name", ["pbb", "spg"])
def test_each_step_follows_the_papers_equations(name, float64):
    dense = Dense(eta=0.01, mu=100.0)
    diagonal = np.array(kgma_jax.problem.hessian_diagonal(dense.problem))

    def value(point):
        scores, rotated = point.reshape(2, CLIPS, CLASSES) / np.sqrt(diagonal)
        return dense.objective(scores, dense.rotation @ rotated)

    def gradient(point):  # central differences are exact for a quadratic
        return np.array([value(point + e) - value(point - e) for e in np.eye(len(point))]) / 2

    expected, halvings = descend_as_printed(value, gradient, 2 * CLIPS * CLASSES, name, steps=25)
    np.testing.assert_allclose(SOLVERS[name](dense.problem).trace[:26], expected, rtol=1e-6)
    assert halvings or name == "spg"
    assert any(later > earlier for earlier, later in itertools.pairwise(expected))


def test_largest_safe_beta_is_where_the_system_stops_being_positive_definite(float64):
    limit = kgma_jax.largest_safe_beta(Dense().problem)
    assert np.linalg.eigvalsh(Dense(beta=0.999 * limit).system()[0])[0] > 0
    assert np.linalg.eigvalsh(Dense(beta=1.001 * limit).system()[0])[0] < 0
    problem = Dense().problem
    assert kgma_jax.problem.guaranteed_beta(problem.graphs, problem.weights) < limit


@pytest.mark.parametrize("name", SOLVERS)
def test_an_unbounded_problem_is_never_reported_as_solved(name, float64):
    limit = kgma_jax.largest_safe_beta(Dense().problem)
    assert SOLVERS[name](Dense(beta=1.05 * limit).problem).status != Status.CONVERGED
    assert SOLVERS[name](Dense(beta=1e4).problem).status == Status.UNBOUNDED


@pytest.mark.parametrize("name", ["pbb", "als"])
def test_running_out_of_iterations_is_reported(name, float64):
    solution = SOLVERS[name](Dense().problem, max_iterations=3)
    assert (solution.status, solution.iterations) == (Status.NOT_CONVERGED, 3)


def test_neighbours_are_the_most_similar_other_clips():
    places = np.array([0.0, 1.0, 3.0, 7.0])
    neighbours = kgma_jax.nearest_neighbours(-np.abs(places[:, None] - places), 2)
    assert np.sort(neighbours).tolist() == [[1, 2], [0, 2], [0, 1], [1, 2]]
