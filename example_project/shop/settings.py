BOT_NAME = "shop"
SPIDER_MODULES = ["shop.spiders"]
USER_AGENT = "ExampleBot/1.0 (+https://example.com/bot)"

ADDONS = {"scrapy_robots_rfc.Addon": 100}
ROBOTSTXT_OBEY = True

ROBOTS_RFC_OWN_RULES = {
    "127.0.0.1": "Disallow: /forum  # the shop's email of 3 May",
    "localhost": "Allow: /api/  # the blog's licence",
}

ROBOTS_RFC_NOFOLLOW = True

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
