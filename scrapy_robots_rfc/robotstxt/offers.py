"""Chooses the routes of one lookup, among those that its waiting requests offer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from scrapy import Request

from .routes import Borrowed, Route, Stage

# No more routes than this are tried in one lookup. Nor does a new route get a lookup of
# its own once so many have been refused, or have failed.
MAX_ROUTES = 16


class RouteOffers:
    """Owns the requests that offer their routes, and the keys of the routes tried.

    ``routes_of`` gets a request, its stage and ``direct``, and yields its routes.
    """

    def __init__(
        self,
        routes_of: Callable[..., Iterator[Route]],
        tried: Iterable[int],
        *,
        direct: bool,
    ) -> None:
        self._routes_of = routes_of
        self._direct = direct
        self.tried = set(tried)
        self._offers: list[tuple[Request, Stage]] = []
        # So many of the offers have no untried route. Most lookups need only the first
        # offer, so an offer's routes are worked out only when it is reached.
        self._exhausted = 0
        self._used: deque[Route] = deque()

    def offer(self, request: Request, stage: Stage) -> None:
        self._offers.append((request, stage))

    def go_direct(self) -> None:
        """The middlewares drop our request, so only a route past them is of any use."""
        self._direct = True
        self._exhausted = 0
        self._used.clear()

    def next(self) -> Route:
        """Return an untried route, or else each of the others in turn."""
        route = self.untried()
        if route:
            return route
        if not self._used:
            # The route that was new has gone since, as one with a cookie can.
            request, stage = self._offers[0]
            routes = self._routes_of(request, stage, direct=self._direct)
            self._used.append(next(routes))
        self._used.rotate(-1)
        return self._used[-1]

    def untried(self) -> Route | None:
        while self._exhausted < len(self._offers):
            request, stage = self._offers[self._exhausted]
            for route in self._routes_of(request, stage, direct=self._direct):
                if self._mark_tried(route):
                    self._used.append(route)
                    return route
            self._exhausted += 1
        return None

    def without_login(self) -> Route | None:
        """Return the first route without its login, unless that has been tried."""
        if self._used:
            route = self._used[0].without_login()
            if self._mark_tried(route):
                return route
        return None

    def without_data(self, proxy: Borrowed) -> Route | None:
        """Return the first route without the spider's data, if that is untried."""
        if self._used:
            route = self._used[0].without_data(proxy)
            if route and self._mark_tried(route):
                return route
        return None

    def _mark_tried(self, route: Route) -> bool:
        """Return False if the route had been tried already."""
        key = route.key
        if key in self.tried:
            return False
        self.tried.add(key)
        return True
