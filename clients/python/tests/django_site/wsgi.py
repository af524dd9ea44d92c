from django.apps import apps
from django.core.wsgi import get_wsgi_application
from django.db import connection

application = get_wsgi_application()

# The hard case: the master has issued, so each worker is forked with a copy of its reserve.
apps.get_model("shop.Order").objects.create()
connection.close()
