from django.db import models

from fahao.django import NextId


class Order(models.Model):
    id = models.BigIntegerField(primary_key=True, editable=False, default=NextId("flake"))
    ticket = models.CharField(max_length=16, unique=True, editable=False, default=NextId("ticket"))
