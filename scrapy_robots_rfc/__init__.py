from .protocol.dialect import Dialect
from .protocol.robots import RobotsTxt, Rules, Sitemap
from .protocol.verdict import Reason, Verdict
