import { TextInput } from "@/ui/inputs";

export function TimeZoneInput(props: { value: string; onChange: (zone: string) => void }) {
  return <TextInput placeholder="UTC" suggestions={Intl.supportedValuesOf("timeZone")} {...props} />;
}
