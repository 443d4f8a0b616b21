"""A real FTP server on loopback, in the tests' own reactor."""

from twisted.cred.checkers import (
    AllowAnonymousAccess,
    InMemoryUsernamePasswordDatabaseDontUse,
)
from twisted.cred.portal import Portal
from twisted.protocols.ftp import FTP, BaseFTPRealm, FTPFactory
from twisted.python.filepath import FilePath


class FtpSite:
    """Serves ``files`` to anonymous users, or only to the user in ``login``.

    ``paths`` lists what the site was asked for.
    """

    def __init__(self, folder, files, login=None):
        from twisted.internet import reactor

        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        paths = self.paths = []

        class Realm(BaseFTPRealm):
            def getHomeDirectory(self, avatar):
                return FilePath(str(folder))

        class Logging(FTP):
            def ftp_RETR(self, path):
                paths.append(path)
                return super().ftp_RETR(path)

            def getDTPPort(self, factory, interface=""):
                return reactor.listenTCP(0, factory, interface="127.0.0.1")

        checker = (
            InMemoryUsernamePasswordDatabaseDontUse()
            if login
            else AllowAnonymousAccess()
        )
        if login:
            checker.addUser(*login)
        factory = FTPFactory(Portal(Realm(str(folder)), [checker]))
        factory.protocol, factory.timeOut = Logging, None
        self._port = reactor.listenTCP(0, factory, interface="127.0.0.1")
        self.url = f"ftp://127.0.0.1:{self._port.getHost().port}"

    def stop(self):
        return self._port.stopListening()
