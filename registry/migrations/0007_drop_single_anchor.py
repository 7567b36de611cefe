from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("registry", "0006_anchors_and_steps")]

    operations = [migrations.RemoveField(model_name="pool", name="anchor")]
