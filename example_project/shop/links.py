from scrapy.linkextractors import LinkExtractor

# A LinkExtractor leaves out what cannot be requested, such as a "mailto:" link or a
# broken URL. This one also leaves out the links to other sites than the local ones.
LINKS = LinkExtractor(allow=r"^http://(127\.0\.0\.1|localhost)[:/]")
