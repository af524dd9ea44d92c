import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from nodes import wait_until
from sqlalchemy import BigInteger, create_engine, insert, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


def test_sqlalchemy_takes_next_as_a_default(client):
    trend = client.generator("trend")

    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False, default=trend.next)
        item: Mapped[str]

    database, before = create_engine("sqlite://"), trend.take(100)[-1]
    Base.metadata.create_all(database)
    with Session(database) as session:
        session.add(order := Order(item="tea"))
        session.flush()
        assert order.id == before + 1
        session.execute(insert(Order), [{"item": "rice"}, {"item": "salt"}])
        assert session.scalars(select(Order.id).order_by(Order.id)).all() == [before + 1, before + 2, before + 3]


@pytest.mark.parametrize("through", ["nodes", "url"])
def test_django_under_gunicorn_with_preload_and_four_workers(node, tmp_path, through):
    site = shutil.copytree(Path(__file__).parent / "django_site", tmp_path / "site")
    setting = {through: node.address if through == "nodes" else node.store}
    where = {"cwd": site, "env": os.environ | {"DJANGO_SETTINGS_MODULE": "settings", "FAHAO": json.dumps(setting)}}
    # The last fails if the default does not equal what the migration reads back.
    for command in ["makemigrations shop", "migrate", "makemigrations --check"]:
        subprocess.run([sys.executable, "-m", "django", *command.split()], check=True, **where)

    def order(_):
        with closing(HTTPConnection(*listener.getsockname(), timeout=60)) as connection:
            connection.request("GET", "/")
            response = connection.getresponse()
            assert response.status == 200
            return json.load(response)

    def every_worker_has_served():
        replies.extend(pool.map(order, range(40)))
        return len({reply["worker"] for reply in replies}) == 4

    replies = []
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(8) as pool:
        flags = ["--preload", "--workers=4", "--no-control-socket", f"--bind=fd://{listener.fileno()}", "wsgi"]
        with subprocess.Popen([sys.executable, "-m", "gunicorn", *flags], pass_fds=[listener.fileno()], **where) as web:
            try:
                wait_until("all four workers to serve", every_worker_has_served)
            finally:
                web.terminate()
    assert web.returncode == 0

    ids, tickets = zip(*(order for reply in replies for order in reply["orders"]), strict=True)
    assert len(set(ids)) == len(set(tickets)) == 10 * len(replies)
    assert len({each >> 12 & 1023 for each in ids}) == 4, "each worker has a worker number of its own"
    with closing(sqlite3.connect(site / "shop.db")) as database:
        assert database.execute("SELECT count(*) FROM shop_order").fetchone() == (len(ids) + 1,)
