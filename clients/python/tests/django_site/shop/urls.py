import os

from django.http import JsonResponse
from django.urls import path

from .models import Order


def create(request):
    orders = [Order.objects.create(), *Order.objects.bulk_create(Order() for _ in range(9))]
    return JsonResponse({"worker": os.getpid(), "orders": [[order.id, order.ticket] for order in orders]})


urlpatterns = [path("", create)]
